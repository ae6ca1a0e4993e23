"""The edits that the code is broken without: the rest of a rename, and the calls of a signature."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from foretype_lsp.edits.calls import Argument, call_of, followed
from foretype_lsp.edits.changes import Change, in_other_cases, nearest, occurrences
from foretype_lsp.edits.scopes import Binding, binding_at, is_imported
from foretype_lsp.syntax.languages import Language

_CONSTRUCTORS = ("__init__", "constructor")
_SNAKES = ("python", "rust", "ruby", "c", "cpp", "elixir", "lua")


@dataclass(frozen=True)
class Due:
    start: int
    end: int
    text: str = field(repr=False)
    binding: Binding
    name: range  # where the name stands that is bound so; for a call, that is not the edit's place

    @property
    def is_call(self) -> bool:
        return self.name != range(self.start, self.end)


def renamed(
    text: str, places: list[tuple[Change, int]], language: Language
) -> tuple[Change, Binding] | None:
    """If one of these changes, the latest first, renamed a definition; or two its uses."""
    for change, start in places[:2] + places[2:][-3:]:
        if binding := binding_at(text, start, change.new, language, change.old):
            return change, binding
    change, start = places[-1]
    if binding_at(text, start, change.new, language):  # a new variable beside the old
        return change, Binding(range(0), "file")
    is_unbound = len(occurrences(text, change.new, start)) == len(places)
    if is_unbound and text[start - 1 : start] != "." and (len(places) > 1 or change.is_respelling):
        for at in [it for it in occurrences(text, change.old, start) if it < start][::-1][:4]:
            binding = binding_at(text, at, change.old, language)
            if binding and binding.kind != "type" and start in binding.scope:
                return change, Binding(binding.scope, binding.kind, binding.owner)
    return None


def rest_of_rename(
    text: str, offset: int, change: Change, binding: Binding, language: Language
) -> Iterator[Due]:
    """The name itself, and then its other letter cases."""
    yield from _uses(text, offset, change.old, change.new, binding)
    for old, new in in_other_cases(
        change.old, change.new, is_snake=language.name in _SNAKES
    ).items():
        starts = [it for it in occurrences(text, old, offset) if it in binding.scope]
        if not starts or is_imported(text, old):
            continue
        own = next(filter(None, (binding_at(text, it, old, language) for it in starts[:3])), None)
        if own:
            yield from _uses(text, starts[0], old, new, Binding(own.scope, own.kind, own.owner))
        elif re.search(r"[^\W_]_|[a-z][A-Z]", old) and binding.kind == "file":  # of several words
            yield from _uses(text, offset, old, new, binding)


def _uses(text: str, offset: int, old: str, new: str, binding: Binding) -> Iterator[Due]:
    for start in _reached(text, offset, old, binding):
        yield Due(start, start + len(old), new, binding, range(start, start + len(old)))


def calls_to_follow(
    text: str, offset: int, argument: Argument, start: int, language: Language
) -> Iterator[Due]:
    """For a signature whose name is at `start`."""
    name, binding = argument.name, binding_at(text, start, argument.name, language)
    if binding is None or (
        (name in _CONSTRUCTORS or name == binding.owner) and binding.kind == "type"
    ):
        name, binding = binding.owner if binding else name, Binding(range(len(text)), "file")
    for at in _reached(text, offset, name, Binding(binding.scope, binding.kind, binding.owner)):
        call = call_of(text, at) if at != start else None
        if call and (edit := followed(argument, call, text, language)):
            yield Due(*edit, binding, range(at, at + len(name)))


def _reached(text: str, offset: int, name: str, binding: Binding) -> Iterable[int]:
    starts = nearest(occurrences(text, name, offset), offset)
    return (it for it in starts if binding.reaches(text, it, it + len(name)))
