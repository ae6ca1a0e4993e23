"""A checkpoint's tokenizer, changed so that text is only ever text."""

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Self

import tokenizers

from foretype_inference.api import ForetypeError
from foretype_inference.json_files import read_json
from foretype_inference.prompt import vocabulary

_SURROGATE = re.compile("[\ud800-\udfff]")


class Tokenizer:
    """Text to ids, and each id to bytes. Markers are for the caller to splice in by id."""

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / "tokenizer.json"
        if not path.is_file():
            raise ForetypeError(f"The model in {folder} has no tokenizer.json.")
        try:
            stock = tokenizers.Tokenizer.from_file(str(path))
        except Exception as error:  # the library raises nothing narrower
            raise ForetypeError(f"{path} is damaged or unreadable ({error}).") from error
        return cls(
            stock,
            read_json(folder / "tokenizer_config.json", optional=True),
            read_json(folder / "config.json", optional=True),
        )

    def __init__(
        self, stock: tokenizers.Tokenizer, settings: dict[str, Any], config: dict[str, Any]
    ) -> None:
        bos, eos, unknown = (_spelling(settings, key) for key in ("bos", "eos", "unk"))
        self._unknown = getattr(stock.model, "unk_token", None) or unknown
        controls = vocabulary.control_spellings(stock, [bos, eos, self._unknown])
        self._controls = controls

        steps = _steps(stock)
        byte_level = '"ByteLevel"' in json.dumps(steps)
        self.token_bytes = vocabulary.token_bytes(stock, controls, byte_level)
        self.size = len(self.token_bytes)
        self.control_ids = frozenset(i for i, text in enumerate(self.token_bytes) if not text)
        # By spelling, less the space that CodeLlama's markers begin with.
        self.markers = {
            controls[token].removeprefix(vocabulary.SPACE): token
            for token in sorted(controls, reverse=True)
        }

        indents = {
            token: added
            for token, added in sorted(stock.get_added_tokens_decoder().items())
            if token not in controls
        }
        self._opening = _pipeline(stock, steps, indents.values())
        self._bare = _pipeline(stock, _without_implicit_space(steps), indents.values())
        # Added tokens are numbered in order, so leaving the markers out renumbers the rest.
        self._stock_ids = {
            self._bare.token_to_id(added.content): token for token, added in indents.items()
        }
        self.implicit_space = self.encode("a") != self.encode("a", bare=True)

        inserted = _inserted_first(stock)
        self.bos_id = self._first_control(
            inserted, bos, *vocabulary.BEGIN_OF_TEXT, config.get("bos_token_id")
        )
        self.eos_id = self._first_control(*vocabulary.END_OF_TEXT, eos, config.get("eos_token_id"))
        # DeepSeek asks for BOS in its settings alone, and Llama 3 in tokenizer.json alone.
        asked = settings.get("add_bos_token")
        self.adds_bos = self.bos_id is not None and bool(
            inserted is not None if asked is None else asked
        )

    def encode(self, text: str, bare: bool = False) -> list[int]:
        """Ids with no BOS and no control token. `bare` leaves out the implicit leading space."""
        pipeline = self._bare if bare else self._opening
        ids: list[int] = pipeline.encode(
            _SURROGATE.sub("\ufffd", text), add_special_tokens=False
        ).ids
        if self._stock_ids:
            ids = [self._stock_ids.get(token, token) for token in ids]
        if self.control_ids.isdisjoint(ids):
            return ids
        return [plain for token in ids for plain in self._as_text(token)]

    def _as_text(self, token: int) -> Iterator[int]:
        """Spell out, longest piece first, a marker that the vocabulary's own merges reached."""
        if token not in self.control_ids:
            yield token
            return
        rest = self._controls.get(token, "")
        if rest == self._unknown:
            return
        while rest:
            for length in range(len(rest), 0, -1):
                piece = self._bare.model.token_to_id(rest[:length])
                if piece is not None and piece not in self.control_ids:
                    yield piece
                    break
            rest = rest[length:]

    def _first_control(self, *candidates: object) -> int | None:
        """The first spelling or id that is a control token: a config's ids may be mere defaults."""
        for candidate in candidates:
            token = self.markers.get(candidate) if isinstance(candidate, str) else candidate
            if isinstance(token, int) and token in self._controls:
                return token
        return None


def _spelling(settings: dict[str, Any], role: str) -> str:
    token = settings.get(f"{role}_token")
    spelling = token.get("content") if isinstance(token, dict) else token
    return spelling if isinstance(spelling, str) else ""


def _inserted_first(stock: tokenizers.Tokenizer) -> int | None:
    """The token that the stock tokenizer puts before a text, if any."""
    stock.no_padding()
    stock.no_truncation()
    encoding = stock.encode("a")
    return int(encoding.ids[0]) if encoding.special_tokens_mask[:1] == [1] else None


def _steps(stock: tokenizers.Tokenizer) -> dict[str, Any]:
    """A tokenizer.json with the stock text handling, but no vocabulary and no added tokens."""
    shell = tokenizers.Tokenizer(tokenizers.models.BPE())
    shell.normalizer = stock.normalizer
    shell.pre_tokenizer = stock.pre_tokenizer
    steps: dict[str, Any] = json.loads(shell.to_str())
    return steps


def _without_implicit_space(node: Any) -> Any:
    if isinstance(node, list):
        return [_without_implicit_space(child) for child in node]
    if not isinstance(node, dict):
        return node
    match node.get("type"):
        case "Prepend":
            return {"type": "Sequence", "normalizers": []}
        case "Metaspace":
            return node | {"prepend_scheme": "never"}
        case "ByteLevel":
            return node | {"add_prefix_space": False}
    return {key: _without_implicit_space(child) for key, child in node.items()}


def _pipeline(
    stock: tokenizers.Tokenizer, steps: dict[str, Any], added: Iterable[tokenizers.AddedToken]
) -> tokenizers.Tokenizer:
    pipeline = tokenizers.Tokenizer.from_str(json.dumps(steps))
    pipeline.model = stock.model  # shared, not copied
    pipeline.add_tokens(list(added))
    return pipeline


class PrefixIndex:
    """For token healing: which tokens may come next while the model writes the prefix's end."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        token_bytes = tokenizer.token_bytes
        text_ids = (token for token, text in enumerate(token_bytes) if text)
        self._ids = sorted(text_ids, key=token_bytes.__getitem__)
        self._texts = [token_bytes[token] for token in self._ids]

    def allowed(self, pending: bytes) -> list[int]:
        """The ids whose bytes start with `pending` or are a start of it, in no set order."""
        texts = self._texts
        first = bisect_left(texts, pending)
        last = bisect_right(texts, pending, first, key=lambda text: text[: len(pending)])
        allowed = self._ids[first:last]
        for length in range(1, len(pending)):
            start = pending[:length]
            allowed += self._ids[bisect_left(texts, start) : bisect_right(texts, start)]
        return allowed
