"""The place to complete, free of any editor's protocol."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Cursor:
    """A place in a whole file. The text has `\\n` line ends, no BOM and no lone surrogates."""

    text: str = field(repr=False)
    offset: int  # in characters
    path: str = ""  # as the model sees it: relative, with forward slashes; empty if unsaved
    file: Path | None = None  # absolute
    language: str = ""  # the editor's language id
    invoked: bool = False  # the user asked, and did not merely type
    selected: str = field(default="", repr=False)  # what the popup's item would add here
    document: Hashable = None  # the server's name for it, which tells unsaved buffers apart
    may_replace: bool = False  # the client takes text that goes over the closers after the cursor

    @property
    def name(self) -> Hashable:
        return self.document or self.file or self.path

    @property
    def names(self) -> tuple[Hashable, ...]:
        """Any of them can show that it is a secret file."""
        return self.file or self.path, self.document


def display_path(file: Path, roots: Iterable[Path]) -> str:
    """The path from the nearest root, or else the bare name: a prompt never names a home folder."""
    tops = sorted(roots)
    home = max((root for root in tops if root in file.parents), default=None)
    path = file.relative_to(home) if home else Path(file.name)
    if home and len(tops) > 1:  # two folders may hold the same relative path
        twins = [root for root in tops if root.name == home.name]
        path = Path(home.name + f"-{twins.index(home) + 1}" * (len(twins) > 1), path)
    return path.as_posix().encode(errors="replace").decode()
