"""What a backend URL such as `ollama+http://gpu:11434/qwen2.5-coder:1.5b-base` says."""

import re
from dataclasses import dataclass
from typing import Self
from urllib.parse import unquote

OPENAI_STYLE = "OpenAI-style server"
_PRODUCTS = {"vllm": "vLLM", "llamacpp": "llama.cpp", "ollama": "Ollama", "openai": OPENAI_STYLE}
# A model's name may hold slashes, so `/v1` marks where a reverse proxy's prefix ends.
_FORM = re.compile(r"(\w+)\+(https?://)([^/]+)(?:(.*?)/v1(?=/|$))?(.*)")


@dataclass(frozen=True)
class ServerAddress:
    product: str
    host: str  # with its port
    base: str  # the URL that the server's routes follow
    model: str  # the server's name for it; empty if the URL leaves that open

    @classmethod
    def of(cls, url: str) -> Self:
        match = _FORM.fullmatch(url)
        assert match, "the settings accept no other form"
        kind, scheme, host, prefix, model = match.groups("")
        return cls(_PRODUCTS[kind], host, scheme + host + prefix, unquote(model.strip("/")))

    def __str__(self) -> str:
        return f"{self.product} at {self.host}"
