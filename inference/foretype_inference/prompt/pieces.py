"""From a model's tokens to an answer's events, the same for our engine and for a server."""

import codecs
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from foretype_inference.api import Finished, Piece, Request
from foretype_inference.prompt.tokenizer import Tokenizer

# Markers that are not also everyday code, as `<s>`, `<filename>` and `[PREFIX]` are.
_UNMISTAKABLE = re.compile(r"<[|\uff5c\[].+>|<(fim_\w+|file_sep|PRE|SUF|MID|eos|/s)>")
_ANY_FAMILY = ("<|endoftext|>", "<EOT>")
RIVALS = 8  # the likeliest tokens at each place that are weighed


class TextStream:
    """One answer's text, in whole characters, up to any marker."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.ended = False  # whether the model spelled a marker out in ordinary tokens
        self._markers = _ending_markers(tokenizer)
        self._decoder = codecs.getincrementaldecoder("utf-8")("ignore")
        self._held = ""

    def add(self, data: bytes) -> str:
        """The text that can now be shown."""
        if self.ended:
            return ""
        text, self._held = self._held + self._decoder.decode(data), ""
        for opening in re.finditer("<", text):
            shown, rest = text[: opening.start()], text[opening.start() :]
            if rest.startswith(self._markers):
                self.ended = True
                return shown
            if any(marker.startswith(rest) for marker in self._markers):
                self._held = rest
                return shown
        return text

    def flush(self) -> str:
        """At the end, the text that was held back in case it became a marker."""
        text, self._held = self._held, ""
        return text


@lru_cache(maxsize=1)
def _ending_markers(tokenizer: Tokenizer) -> tuple[str, ...]:
    return (*_ANY_FAMILY, *filter(_UNMISTAKABLE.fullmatch, tokenizer.markers))


@dataclass(frozen=True)
class Output:
    """A token, or the few that make one character. No data means that the model ended the text."""

    data: bytes | None
    logprob: float = 0.0
    tokens: int = 1
    # The log-probabilities of the likeliest at this place. The text's end has no bytes.
    rivals: Mapping[bytes, float] = field(default_factory=dict)


def may_start(request: Request, data: bytes) -> bool:
    """Whether these bytes may come while the answer is still blank. The text's end has none."""
    if request.avoid is None:
        return True
    if not (start := data.lstrip(b" \t")):
        return bool(data)
    # A shorter token could lead to the same text by another spelling.
    return not any(
        start.startswith(it) or it.startswith(start) for it in map(str.encode, request.avoid)
    )


class PieceWriter:
    """One answer. It is over once `ending` is set."""

    def __init__(self, tokenizer: Tokenizer, request: Request) -> None:
        self.ending: Finished | None = None
        self._request = request
        self._stream = TextStream(tokenizer)
        self._tokens = self._lines = self._unreported = 0
        self._logprob = self._reported = self._owed = 0.0

    def add(self, output: Output) -> list[Piece]:
        alike = _logprob_of_alike(output)
        # Where the text goes on, it does so from this one spelling of the line's end.
        self._logprob += alike + self._owed
        self._owed = min(0.0, output.logprob) - alike
        if output.data is None:
            self.ending = Finished("end", self._logprob)
            return []
        self._tokens += output.tokens
        self._unreported += output.tokens
        pieces: list[Piece] = []
        if text := self._stream.add(output.data):
            pieces.append(Piece(text, self._logprob, self._unreported))
            self._reported += self._logprob
            self._lines += text.count("\n")
            self._unreported, self._logprob = 0, 0.0
        if self._stream.ended:
            self.ending = Finished("end", self._logprob)
        elif self._is_at_a_limit():
            self.ending = Finished("limit")
        return pieces

    def finish(self) -> list[Piece | Finished]:
        held = [Piece(text, 0.0, self._unreported)] if (text := self._stream.flush()) else []
        return [*held, self.ending or Finished("limit")]

    def _is_at_a_limit(self) -> bool:
        request = self._request
        return (
            self._tokens >= request.max_tokens
            or 0 < (request.max_lines or 0) <= self._lines
            or math.exp(self._reported) < request.threshold
        )


def _logprob_of_alike(output: Output) -> float:
    """Tokens such as `)\\n` and `)\\n\\n` finish a line in the same way, so they count together."""
    chosen = output.data or b""
    ending = _line_ending(chosen)
    others = output.rivals.items() if ending is not None else ()
    alike = [it for data, it in others if data != chosen and _line_ending(data) == ending]
    total = sum(math.exp(min(0.0, logprob)) for logprob in (output.logprob, *alike))
    return min(0.0, math.log(total) if alike and total else output.logprob)


def _line_ending(data: bytes) -> bytes | None:
    """What a token writes before it ends the line or the text; None if it ends neither."""
    line, line_break, _ = data.partition(b"\n")
    return line.rstrip() if line_break or not data else None
