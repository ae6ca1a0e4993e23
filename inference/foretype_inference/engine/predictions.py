"""What the model expected near the cursor, so that the next key in a word needs no step."""

from foretype_inference.engine.choice import Row

_KEPT = 12  # a row takes four bytes for each token of the vocabulary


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
