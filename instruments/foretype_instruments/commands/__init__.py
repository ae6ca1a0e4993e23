"""`foretype bench`, `eval` and `perplexity`."""
