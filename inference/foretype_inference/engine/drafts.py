"""Two ways to spare a step of the model: guessed tokens, and logits that are already known."""

from collections.abc import Iterable

from foretype_inference.engine.choice import Row

# How many tokens to guess, by how many of the latest matched. A wrong guess costs time, and a
# longer match is likelier to go on.
_GUESSES = (0, 1, 3, 5, 7)
_BORDER = chr(0x10FFFF)
_KEPT = 12  # a row takes four bytes for each token of the vocabulary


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


class Predictions:
    def __init__(self) -> None:
        self._rows: dict[tuple[int, ...], Row] = {}  # by all the tokens before; the newest last

    def recall(self, tokens: list[int], count: int) -> list[Row]:
        """The rows after each of the last `count` tokens, as far as they are known."""
        rows = []
        for length in range(len(tokens) - count + 1, len(tokens) + 1):
            if (row := self._rows.pop(before := tuple(tokens[:length]), None)) is None:
                break
            self._rows[before] = row
            rows.append(row)
        return rows

    def keep(self, tokens: list[int], rows: list[Row]) -> None:
        """`rows` came after each of the last so many tokens."""
        for length, row in enumerate(rows, len(tokens) - len(rows) + 1):
            self._rows[tuple(tokens[:length])] = row
        for before in list(self._rows)[:-_KEPT]:
            del self._rows[before]
