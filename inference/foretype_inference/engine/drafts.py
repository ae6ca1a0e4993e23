"""Guesses the next tokens by finding the latest ones earlier in the text."""

from collections.abc import Iterable

# How many tokens to guess, by how many of the latest matched. A wrong guess costs time, and a
# longer match is likelier to go on.
_GUESSES = (0, 1, 3, 5, 7)
_BORDER = chr(0x10FFFF)


def _spelled(tokens: Iterable[int]) -> str:
    """One character a token, so that `str.rfind` does the searching."""
    return "".join(map(chr, tokens))


class Drafter:
    def __init__(self, tokens: Iterable[int], last_answer: Iterable[int]) -> None:
        self._text = _spelled(tokens)
        self._last_answer = _spelled(last_answer) + _BORDER

    def add(self, token: int) -> None:
        self._text += chr(token)

    def guess(self) -> list[int]:
        # The last answer goes last, so that it wins over an equal match in the prompt.
        source = self._text[:-1] + _BORDER + self._last_answer
        for length in range(min(len(_GUESSES) - 1, len(self._text)), 0, -1):
            latest, end = self._text[-length:], len(source)
            while (found := source.rfind(latest, 0, end)) >= 0:
                after = found + length
                if guess := source[after : after + _GUESSES[length]].partition(_BORDER)[0]:
                    return list(map(ord, guess))
                end = after - 1
        return []
