"""A prompt's ids as text, for a server that takes only text and finds markers in it."""

import re
from collections.abc import Mapping
from itertools import groupby
from typing import Self

from foretype_inference.backends.servers.model_text import ModelText
from foretype_inference.prompt.formats import FORMATS
from foretype_inference.prompt.tokenizer import Tokenizer
from foretype_inference.prompt.vocabulary import BEGIN_OF_TEXT, END_OF_TEXT, SPACE

JOINER = "\u2060"  # invisible; inside the spelling of a marker, it keeps that spelling text
_IMAGE = "[img-"  # Ollama's own placeholder
# For an unknown vocabulary. Any `<word>` would also be HTML and generics, so those are listed.
_LIKELY_MARKERS = "|".join(
    [
        r"<[|\uff5c][\w▁]+[|\uff5c]>|<\[[\w▁-]+\]>|<fim_\w+>|\[/?INST\]",
        r"<(?:unk|pad|EOT|/?think|/?tool_call|/?tool_response|(?:start|end)_of_turn)>",
        *(re.escape(name) for it in FORMATS.values() for name in (*it.markers, *it.files.markers)),
        *map(re.escape, (*BEGIN_OF_TEXT, *END_OF_TEXT)),
    ]
)


class PromptText:
    @classmethod
    def for_any_server(cls, text: ModelText) -> Self:
        """For one that does not show its vocabulary. It is left to add BOS."""
        ordinary = FORMATS["codellama"].markers
        reserved = {t: name for name, t in text.tokenizer.markers.items() if name not in ordinary}
        return cls(text.tokenizer, reserved, adds_bos=True, is_guessed=text.is_guessed)

    def __init__(
        self,
        tokenizer: Tokenizer,
        reserved: Mapping[int, str],
        adds_bos: bool,
        is_guessed: bool = False,
    ) -> None:
        """`reserved` has the spellings that the server cuts out of a text before it tokenizes."""
        self._tokenizer = tokenizer
        self._reserved = reserved
        self._adds_bos = adds_bos
        # CodeLlama's markers are ordinary tokens to such a server, and begin with a space.
        self._spaced = {token: f" {name}".encode() for name, token in tokenizer.markers.items()}
        names = {name.strip(SPACE + " \t\r\n") for name in reserved.values()}
        names = {name for name in (*names, *tokenizer.markers, _IMAGE) if len(name) > 1}
        shapes = [*map(re.escape, sorted(names)), *[_LIKELY_MARKERS] * is_guessed]
        self._marker_start = re.compile(f"(?={'|'.join(shapes)}).")

    def spell(self, ids: list[int]) -> str:
        if self._adds_bos and ids[0] == self._tokenizer.bos_id:
            ids = ids[1:]
        parts = []
        for is_marker, run in groupby(ids, self._is_reserved_marker):
            tokens = list(run)
            parts += [self._reserved[t] for t in tokens] if is_marker else [self._plain(tokens)]
        return "".join(parts) or "\n"  # an empty prompt would only load the model

    def _is_reserved_marker(self, token: int) -> bool:
        return token in self._reserved and token in self._tokenizer.control_ids

    def _plain(self, ids: list[int]) -> str:
        table, text = self._tokenizer.token_bytes, ""
        for is_text, run in groupby(ids, lambda token: bool(table[token])):
            part = b"".join(table[t] or self._spaced[t] for t in run).decode(errors="ignore")
            text += self._marker_start.sub(rf"\g<0>{JOINER}", part) if is_text else part
        # SentencePiece puts this space back, at the start and after each reserved marker.
        is_spaced = self._tokenizer.implicit_space or not table[ids[0]]
        return text.removeprefix(" ") if is_spaced else text
