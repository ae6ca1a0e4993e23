"""What the model said, as a plain value, and the draft that the steps make of it."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self

from foretype_inference.api import Piece


@dataclass(frozen=True)
class Answer:
    """The model's own text. An answer with no ending is still being read, or was left unread."""

    pieces: tuple[Piece, ...] = field(default=(), repr=False)
    ending: Literal["end", "limit", "deadline"] | None = None
    ending_logprob: float = 0.0

    @cached_property
    def text(self) -> str:
        return "".join(piece.text for piece in self.pieces)

    def probability(self, length: int | None = None) -> float:
        """Of that many first characters, or of all. The ending counts as one more."""
        left, logprob = math.inf if length is None else length, 0.0
        for piece in self.pieces:
            if left <= 0:
                break
            logprob, left = logprob + piece.logprob, left - len(piece.text)
        return math.exp(logprob + self.ending_logprob * (left > 0))

    def after(self, length: int) -> Self:
        """What is left once that much is written. A piece that is begun may by now be certain."""
        for index, piece in enumerate(self.pieces):
            if length < len(piece.text):
                first = Piece(piece.text[length:], 0.0) if length else piece
                return replace(self, pieces=(first, *self.pieces[index + 1 :]))
            length -= len(piece.text)
        return replace(self, pieces=())


@dataclass(frozen=True)
class Draft:
    """The part of an answer that may be shown. Until it is indented, it is the answer's start."""

    answer: Answer
    text: str = field(repr=False)
    # Where in the answer the model showed that the text ends; None if it has not.
    end: int | None = None
    is_part: bool = False  # the user has more of the statement to write
    reason: str = ""  # why the rest of the answer is left out
    replaced: int = 0  # how many characters after the cursor the text writes over

    @classmethod
    def of(cls, answer: Answer) -> Self:
        text = answer.text
        return cls(answer, text, len(text) if answer.ending == "end" else None)

    def cut(self, length: int, reason: str = "") -> Self:
        return replace(self, text=self.text[:length], end=length, reason=reason or self.reason)

    def part(self, length: int, reason: str) -> Self:
        return replace(self.cut(length, reason), is_part=True)
