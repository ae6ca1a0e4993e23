"""Writes snippets into a prompt, in the form in which a family saw a repository's files."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from foretype_inference.api import Request, Snippet
from foretype_inference.prompt.tokenizer import Tokenizer


class Text(str):
    """A template for text, where a plain string would be the spelling of a marker."""


@dataclass(frozen=True)
class FileLayout:
    """`opening`, then each file between `before` and `after`, then `current` for the cursor's."""

    opening: tuple[str, ...]
    before: tuple[str, ...]
    after: tuple[str, ...]
    current: tuple[str, ...]
    in_prefix: bool  # whether all this is part of the prefix, or comes before the infill markers
    prefix_heading: tuple[str, ...] = ()

    @property
    def markers(self) -> list[str]:
        parts = self.opening + self.before + self.after + self.current
        return [part for part in parts if not isinstance(part, Text)]


def headed(heading: str) -> FileLayout:
    """Files inside the prefix, each under a line that names it."""
    return FileLayout((), (Text(heading),), (Text("\n"),), (Text(heading),), in_prefix=True)


COMMENTED = headed("{comment} Path: {path}\n")


@dataclass(frozen=True)
class Files:
    """The ids that go first in the prompt, those that go before the prefix, and what they hold."""

    leading: tuple[int, ...] = ()
    heading: tuple[int, ...] = ()
    used: tuple[Snippet, ...] = ()

    def __len__(self) -> int:
        return len(self.leading) + len(self.heading)


def outside(snippet: Snippet, above: list[str], below: list[str]) -> Snippet | None:
    """What is left of a snippet of the cursor's file, beside a window with these lines."""
    body = snippet.text.rstrip("\n")
    lines, shown = body.split("\n"), {"", *above, *below}
    if shown.issuperset(lines):
        return None
    # A line may only look like one in the window, so a run counts if it starts at an edge.
    for cut in range(1, len(lines)):
        if lines[cut] in above[:1] and shown.issuperset(lines[cut:]):
            return Snippet(snippet.path, "\n".join(lines[:cut]) + snippet.text[len(body) :])
        if lines[cut - 1] in below[-1:] and shown.issuperset(lines[:cut]):
            return Snippet(snippet.path, snippet.text.split("\n", cut)[cut])
    return snippet


class FileWriter:
    def __init__(self, tokenizer: Tokenizer, layout: FileLayout, room: int) -> None:
        self._tokenizer = tokenizer
        known = all(marker in tokenizer.markers for marker in layout.markers)
        self._layout = layout if known else COMMENTED
        self._room = room
        self._encode = lru_cache(maxsize=256)(tokenizer.encode)
        self._choose = lru_cache(maxsize=32)(self._choose_anew)

    def write(self, snippets: Sequence[Snippet], request: Request) -> Files:
        """As many whole snippets as fit the room, taken in order of usefulness."""
        return self._choose(tuple(snippets), request.path, request.comment)

    def name_alone(self, request: Request) -> Files:
        """The heading of the cursor's file, if that fits the room."""
        files = self._write((), request.path, request.comment)
        return files if len(files) <= self._room else Files()

    def _choose_anew(self, snippets: tuple[Snippet, ...], path: str, comment: str) -> Files:
        files = Files()
        for snippet in snippets:
            trial = self._write((*files.used, snippet), path, comment)
            if len(trial) <= self._room:
                files = trial
        return files

    def _write(self, snippets: tuple[Snippet, ...], current: str, comment: str) -> Files:
        layout = self._layout

        def ids(parts: tuple[str, ...], path: str) -> list[int]:
            name = " ".join(path.splitlines()) or "untitled"
            return [
                token
                for part in parts
                for token in (
                    self._encode(part.format(path=name, comment=comment), True)
                    if isinstance(part, Text)
                    else [self._tokenizer.markers[part]]
                )
            ]

        # The most useful go last, where the model reads them best. A file is named only once.
        by_path: dict[str, list[int]] = {}
        for snippet in snippets:
            text = snippet.text.removesuffix("\n") + "\n"
            by_path[snippet.path] = self._encode(text, True) + by_path.get(snippet.path, [])
        own = by_path.pop(current, [])
        written = ids(layout.opening, current)
        for path, text_ids in reversed(by_path.items()):
            written += ids(layout.before, path) + text_ids + ids(layout.after, path)
        written += ids(layout.current, current)
        heading = ids(layout.prefix_heading, current) + own
        if layout.in_prefix:
            return Files((), (*written, *heading), snippets)
        return Files(tuple(written), tuple(heading), snippets)
