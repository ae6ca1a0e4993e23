"""From the text around a cursor to the ids of a prompt.

Measured with Granite: healing adds 22 points of exact match; a quarter for the suffix beats none
by 6, and a half gains nothing; snippets do far better before the prefix than as comments at the
cursor; and moving the typed text behind the middle marker costs no accuracy.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from foretype_inference.api import SNIPPET_SHARE, ForetypeError, Request
from foretype_inference.prompt.files import Files, FileWriter, outside
from foretype_inference.prompt.formats import Format, Slot
from foretype_inference.prompt.segments import SegmentEncoder
from foretype_inference.prompt.tokenizer import Tokenizer

HEALED_TOKENS = 2
_HEALED_IN_A_WORD = 4
_SUFFIX_SHARE = 4  # the suffix is sure of a quarter
_SUFFIX_STEPS = 8
_CONTINUATION_BYTES = bytes(range(0b1000_0000, 0b1100_0000))
_LEAST_TEXT = 4  # tokens: one character can take that many
_NEW_FILE = 200  # characters


def suffix_room(room: int, prefix_length: int, suffix_length: int) -> int:
    """The suffix's share, or what the prefix leaves. The prefix then takes the rest.

    The suffix gives way to a growing prefix in steps, so that its end, too, stands still.
    """
    left = room - prefix_length
    if left < suffix_length:
        left -= left % max(1, room // _SUFFIX_STEPS)
    return max(room // _SUFFIX_SHARE, left)


def prefix_start(tokens: Sequence[bytes], fitting: int, room: int, end: int) -> int:
    """Where a prefix starts, if `fitting` tokens fit, and `end` is the cursor's offset in the file.

    It starts at the first line after a round offset. Typing moves no offset before the cursor,
    so the start stands still until that line no longer fits, and then jumps a whole stride.
    With a stride of 1,024 and room for the text from offset 5,200 on, that is the first line
    after 6,144. The stride is up to a character for each token of room, which is about a
    quarter of ordinary code. In text so dense that it would cost two fifths, it is halved.
    """
    earliest = len(tokens) - fitting
    if earliest <= 0:
        return 0
    first = end - _characters(b"".join(tokens[earliest:]))
    offsets = list(accumulate(map(_characters, tokens[earliest:][: fitting // 2]), initial=first))

    def after_round_offset(starts: Callable[[Sequence[bytes], int], bool]) -> int | None:
        for power in range(room.bit_length() - 1, -1, -1):
            skipped = bisect_left(offsets, first + -first % 2**power)
            for index in range(skipped, (fitting * 2 // 5 if power else fitting // 2) + 1):
                if starts(tokens, earliest + index):
                    return earliest + index
        return None

    return after_round_offset(_starts_line) or after_round_offset(_starts_character) or len(tokens)


def _characters(data: bytes) -> int:
    return len(data) if data.isascii() else len(data.translate(None, _CONTINUATION_BYTES))


def suffix_end(tokens: Sequence[bytes], room: int) -> int:
    """Where a suffix of at most `room` tokens ends: with a line, unless that costs half."""
    if len(tokens) <= room:
        return len(tokens)
    for index in range(room, room // 2, -1):
        if _starts_line(tokens, index):
            return index
    while room and not _starts_character(tokens, room):
        room -= 1
    return room


def healing_start(tokens: Sequence[bytes], keep: int) -> int:
    """Where the tokens to take back start: after the first `keep`, never inside a character."""
    start = min(max(len(tokens) - HEALED_TOKENS, keep), len(tokens))
    # A half-typed word may be several tokens that the whole word would replace with one.
    while start > max(len(tokens) - _HEALED_IN_A_WORD, keep) and _inside_word(tokens, start):
        start -= 1
    while not _starts_character(tokens, start):
        start += 1
    return start


def _inside_word(tokens: Sequence[bytes], index: int) -> bool:
    return (tokens[index - 1][-1:] + tokens[index][:1]).isalpha()


def _starts_line(tokens: Sequence[bytes], index: int) -> bool:
    if tokens[index - 1].endswith(b"\n"):
        return True
    # GPT-2's relatives hold a line break and the next line's indentation in one token.
    token = tokens[index] if index < len(tokens) else b""
    return token.startswith(b"\n") and not token.endswith(b"\n")


def _starts_character(tokens: Sequence[bytes], index: int) -> bool:
    return index == len(tokens) or tokens[index][0] & 0b1100_0000 != 0b1000_0000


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
