"""Reads the streamed choices of `/v1/completions`, whose probabilities have two forms or none."""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import Any

from foretype_inference.backends.servers.prompt_text import JOINER
from foretype_inference.backends.servers.server import logprob_of
from foretype_inference.prompt.pieces import Output


@dataclass(frozen=True)
class _Token:
    text: str
    logprob: float
    rivals: dict[bytes, float]
    is_control: bool = False


class ChoiceReader:
    """One answer."""

    def __init__(self, markers: Container[str]) -> None:
        self._markers = markers
        self._held: list[_Token] = []  # whose text is yet to come, such as part of a character

    def read(self, choice: Any) -> Iterator[Output]:
        text = choice["text"] or ""
        self._held += _tokens(choice.get("logprobs") or {})
        if text and "".join(token.text for token in self._held) == text:
            yield from (self._output(token.text, [token]) for token in self._held)
            self._held = []
        elif text or any(map(self._ends, self._held)):
            yield self._output(text, self._held)
            self._held = []
        if choice.get("finish_reason") == "stop":
            yield Output(None, sum(token.logprob for token in self._held))

    def _ends(self, token: _Token) -> bool:
        return token.is_control or token.text.strip() in self._markers

    def _output(self, text: str, tokens: list[_Token]) -> Output:
        data = text.replace(JOINER, "").encode()
        is_end = not text or text.strip() in self._markers
        logprob = sum(token.logprob for token in tokens)
        rivals = {**tokens[0].rivals, b"" if is_end else data: logprob} if tokens else {}
        return Output(None if is_end else data, logprob, max(1, len(tokens)), rivals)


def _tokens(scores: Any) -> Iterator[_Token]:
    for entry in scores.get("content") or ():  # llama.cpp uses the chat route's form
        rivals = {_bytes(it): logprob_of(it["logprob"]) for it in entry.get("top_logprobs") or ()}
        yield _Token(entry["token"], logprob_of(entry["logprob"]), rivals, entry.get("bytes") == [])
    texts = scores.get("tokens") or ()
    tops = scores.get("top_logprobs") or [None] * len(texts)
    for text, logprob, top in zip(texts, scores.get("token_logprobs") or (), tops, strict=False):
        rivals = {other.encode(): logprob_of(it) for other, it in (top or {}).items()}
        yield _Token(text, logprob_of(logprob), rivals)


def _bytes(entry: Any) -> bytes:
    return bytes(list(entry.get("bytes") or entry["token"].encode()))
