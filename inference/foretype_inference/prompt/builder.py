"""From the text around a cursor to the ids of a prompt."""

from dataclasses import dataclass

from foretype_inference.api import SNIPPET_SHARE, ForetypeError, Request
from foretype_inference.prompt.budget import healing_start, prefix_start, suffix_end, suffix_room
from foretype_inference.prompt.files import Files, FileWriter, outside
from foretype_inference.prompt.formats import Format, Slot
from foretype_inference.prompt.segments import SegmentEncoder
from foretype_inference.prompt.tokenizer import Tokenizer

_LEAST_TEXT = 4  # tokens: one character can take that many
_NEW_FILE = 200  # characters


@dataclass(frozen=True)
class Prompt:
    ids: list[int]  # never empty
    taken_back: list[int]  # the end of the prefix, left out of `ids` for the model to retype
    retype: bytes  # their bytes, or the implicit space that an empty prefix still owes


@dataclass(frozen=True)
class _Window:
    prefix: list[int]
    typed: int  # how many of those come after the anchor
    suffix: list[int]


class PromptBuilder:
    """Builds prompts of at most `budget` tokens, counting those that are taken back."""

    def __init__(self, tokenizer: Tokenizer, format: Format, budget: int) -> None:
        self._tokenizer = tokenizer
        self._format = format
        self.bos = format.bos_ids(tokenizer)
        self._fixed = len(self.bos) + len(format.markers)
        self._room = budget - self._fixed
        if self._room < _LEAST_TEXT:
            raise ForetypeError(
                f"A token budget of {budget} is too small: "
                f"the {format.name} format needs at least {self._fixed + _LEAST_TEXT}."
            )
        self._encoder = SegmentEncoder(tokenizer, self._room)
        self._files = FileWriter(tokenizer, format.files, int(self._room * SNIPPET_SHARE))
        self._runs_on = format.layout[-1] is Slot.PREFIX  # whether the output follows the prefix

    def build(self, request: Request) -> Prompt:
        files, window = self._fit_with_snippets(request)
        prefix = window.prefix
        spaced = self._tokenizer.implicit_space and not files.heading
        if self._is_split(request):
            anchor = least = len(prefix) - window.typed
        else:
            # The model needs something to read, and a middle cannot retype an implicit space.
            least = int(not (self._fixed or files) or (spaced and not self._runs_on))
            anchor = len(prefix)
        cut = healing_start(self._bytes(prefix), least) if request.heal else len(prefix)
        slots = {
            Slot.PREFIX: [*files.heading, *prefix[: min(anchor, cut)]],
            Slot.SUFFIX: window.suffix,
        }
        ids = [*self.bos, *files.leading]
        for part in self._format.layout:
            ids += slots[part] if isinstance(part, Slot) else [self._tokenizer.markers[part]]
        ids += prefix[anchor:cut]
        owes_space = spaced and self._runs_on and not request.prefix
        retype = b" " if owes_space else b"".join(self._bytes(prefix[cut:]))
        return Prompt(ids or self._document_start(), prefix[cut:], retype)

    def _is_split(self, request: Request) -> bool:
        return request.typed is not None and not self._runs_on

    def _fit_with_snippets(self, request: Request) -> tuple[Files, _Window]:
        """Leave out the lines of this file's snippets that the window turns out to show anyway."""
        snippets = list(request.snippets)
        while True:
            files = self._files.write(snippets, request)
            if not files and self._format.names_new_file and _is_new_file(request):
                files = self._files.name_alone(request)
            window = self._fit(request, files)
            own = [snippet for snippet in files.used if snippet.path == request.path]
            if not own:
                return files, window
            # No snippet is taken from just before the cursor, so a like line there is one that
            # the user is typing. To drop the snippet for it would cost a whole prefill.
            above = _lines(self._text(window.prefix)[: -self._room].rpartition("\n")[0])
            below = _lines(self._text(window.suffix))
            left = {snippet: outside(snippet, above, below) for snippet in own}
            if all(snippet == rest for snippet, rest in left.items()):
                return files, window
            snippets = [rest for snippet in snippets if (rest := left.get(snippet, snippet))]

    def _fit(self, request: Request, files: Files) -> _Window:
        room = max(_LEAST_TEXT, self._room - len(files))
        prefix, typed, whole_prefix = self._encode_prefix(request, bare=bool(files.heading))
        ahead = min(request.headroom, room // 16)  # any more could look past the next jump
        suffix, whole_suffix = self._encoder.head(self._format.shown_of(request.suffix))
        allowed = suffix_room(room, len(prefix) + ahead, len(suffix))
        suffix = suffix[: suffix_end(self._bytes(suffix), _inside(allowed, suffix, whole_suffix))]
        room -= len(suffix)
        fitting = _inside(room - ahead, prefix, whole_prefix)
        end = request.offset + len(request.prefix)
        prefix = prefix[prefix_start(self._bytes(prefix), fitting, room, end) :]
        return _Window(prefix, min(typed, len(prefix)), suffix)

    def _encode_prefix(self, request: Request, bare: bool) -> tuple[list[int], int, bool]:
        """The last ids, how many of them follow the anchor, and whether they are all the ids."""
        if not self._is_split(request):
            ids, whole = self._encoder.tail(request.prefix, bare)
            return ids, 0, whole
        # The two sides are encoded apart, as a prefix and a middle are in training.
        anchor = max(0, len(request.prefix) - (request.typed or 0))
        typed, whole = self._encoder.tail(request.prefix[anchor:], bare=True)
        ids, whole = self._encoder.tail(request.prefix[:anchor], bare) if whole else ([], False)
        return ids + typed, len(typed), whole

    def _bytes(self, ids: list[int]) -> list[bytes]:
        token_bytes = self._tokenizer.token_bytes
        return [token_bytes[token] for token in ids]

    def _text(self, ids: list[int]) -> str:
        return b"".join(self._bytes(ids)).decode(errors="replace")

    def _document_start(self) -> list[int]:
        """What came before each document in training, for a model with no BOS."""
        eos = self._tokenizer.eos_id
        return [eos] if eos is not None else self._tokenizer.encode("\n")[-1:]


def _is_new_file(request: Request) -> bool:
    length = request.offset + len(request.prefix) + len(request.suffix)
    return bool(request.path) and length < _NEW_FILE


def _lines(text: str) -> list[str]:
    return [line for line in text.split("\n") if line]


def _inside(room: int, ids: list[int], whole: bool) -> int:
    """Room that ends before the edge of a slice, where a line or a token may be cut in two."""
    return room if whole else min(room, max(len(ids) - 1, 0))
