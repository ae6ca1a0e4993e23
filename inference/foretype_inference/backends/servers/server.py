"""What all kinds of server have in common."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Sequence
from typing import Any
from urllib.parse import quote

from foretype_inference.api import ModelOptions
from foretype_inference.backends.servers.failures import NotFoundError, ServerError
from foretype_inference.backends.servers.link import HttpLink
from foretype_inference.backends.servers.model_text import ModelText
from foretype_inference.prompt.pieces import Output
from foretype_inference.prompt.tokenizer import Tokenizer

NO_PROBABILITIES = (
    "The server gives no probabilities, so every answer counts as certain: "
    "the threshold holds nothing back, and more suggestions are wrong."
)
_UNLIKELY = -100.0
_SAMPLE = "def mean(values):\n    return sum(values) / len(values)  # TODO: 1024 Widgets"
_MOST_LISTED = 8


class Server(ABC):
    """One model on one server. `open` comes first."""

    most_rivals = 20
    streams = True

    def __init__(self, link: HttpLink, text: ModelText, options: ModelOptions) -> None:
        self.link = link
        self.text = text
        self.options = options
        self.name = ""  # the server's name for the model
        self.context: int | None = None
        self.weights = "the server's"
        self.has_probabilities = True
        self.notes: tuple[str, ...] = ()

    @abstractmethod
    async def open(self) -> None:
        """Settle the attributes, and check that the server has our tokenizer."""

    @abstractmethod
    def write(
        self, ids: list[int], max_tokens: int, rivals: int = 0, among: Sequence[int] = ()
    ) -> AsyncGenerator[Output, None]:
        """The greedy continuation. A server that can do so chooses only `among` those ids."""

    async def models(self) -> dict[str, Any]:
        """What the server says about each model, by name. It costs the server nothing."""
        return {entry["id"]: entry for entry in (await self.link.ask("/v1/models"))["data"]}

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes += (sentence,)

    @property
    def _tokenizer(self) -> Tokenizer:
        return self.text.tokenizer

    def _choose(self, names: Sequence[str]) -> str:
        server = self.link.address
        if len(names) == 1 and not server.model:
            return names[0]
        wanted = (server.model or self.text.name).lower()
        for name in names:
            if name.lower() in (wanted, f"{wanted}:latest"):
                return name
        if not names:
            raise ServerError(f"{server} has no model.")
        spelled = [quote(name, safe="/:") for name in sorted(names)]  # a URL here may hold no @
        listed = ", ".join(spelled[:_MOST_LISTED]) + ", …" * (len(names) > _MOST_LISTED)
        problem = f"no model {server.model}" if server.model else "several models"
        raise ServerError(f"{server} has {problem}; end the backend's URL with one of: {listed}.")

    async def _check_tokenizer(self, text_key: str, **options: object) -> None:
        """Its ids for a sample must spell that sample in our vocabulary."""
        body = {"model": self.name, text_key: _SAMPLE, **options}
        try:
            ids = (await self.link.ask("/tokenize", body))["tokens"]
        except NotFoundError:  # a gateway may pass on only the routes under /v1
            self.note("The server does not show its tokenizer, so that is unchecked.")
            return
        if b"".join(self._bytes(token) or b"?" for token in ids).strip() != _SAMPLE.encode():
            raise self._other_tokenizer()

    def _other_tokenizer(self) -> ServerError:
        return ServerError(
            f"The tokenizer of {self.text.name} is not that of {self.name} on {self.link.address}; "
            "set model to the model that the server runs."
        )

    def _bytes(self, token: int) -> bytes | None:
        """None for a control token, and for a row that the model has beyond its tokenizer."""
        known = 0 <= token < self._tokenizer.size
        return (self._tokenizer.token_bytes[token] or None) if known else None


def logprob_of(number: Any) -> float:
    """JSON has null for minus infinity."""
    return _UNLIKELY if number is None else min(0.0, max(_UNLIKELY, float(number)))
