"""Models in llama.cpp's format, as Ollama and LM Studio keep them."""
