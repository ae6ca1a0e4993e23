"""Which names may stand at a place in the code: after a dot, or in an import."""

import re
from dataclasses import dataclass

from foretype_lsp.index.store import term_of
from foretype_lsp.names.library import Library, Module
from foretype_lsp.names.resolver import Resolver
from foretype_lsp.names.symbols import Members, Symbol
from foretype_lsp.syntax.expressions import Steps, receiver
from foretype_lsp.syntax.outline import WORD

REACH = 2000  # characters before a name that can bear on it
_PYTHON_LIST = re.compile(
    r"^[ \t]*from +([\w.]+) +import\b *(?:\((?:[^()]*,)?(?:\s|#.*\n)*|(?:[\w ,]*, *)?)\Z",
    re.MULTILINE,
)
_PYTHON_PATH = re.compile(r"^[ \t]*(?:from|import) +([\w.]*)\.\Z", re.MULTILINE)
_SCRIPT_LIST = re.compile(r"\b(?:import|export)\b[\w$, ]*\{(?:[^{}]*,)?\s*(?:type +)?\Z")
_SCRIPT_SOURCE = re.compile(r"""[^{};]*\}\s*from\s*['"]([^'"\n]+)['"]""")
_RUST_USE = re.compile(r"\buse +([\w:]+)::(?:\{(?:[^{}]*,)?\s*)?\Z")
_JAVA_IMPORT = re.compile(r"^import +(?:static +)?([\w.]+)\.\Z", re.MULTILINE)
# Where Go can only use a name, and never declare one.
_GO_USE = re.compile(r"(?:\b(?:return|case|go|defer|range) |[=!]= |:?= )[&!]?\Z")
_GO_DECLARES = re.compile(r"\w*(?:, \w+)* :=")
_GO_BUILTINS = (
    r"any|bool|byte|comparable|complex\d*|error|float\d+|u?int\d*|uintptr|rune|string|true|false"
    r"|iota|nil|append|cap|clear|close|copy|delete|imag|len|make|max|min|new|panic|print(?:ln)?"
    r"|real|recover|func|struct|map|chan|interface|range"
)
# After one of these, a value may be of another type than it was declared with.
_NARROWS = (
    r"\b(?:[iI]s|has|assert|type|cast)\w*\(\s*{0}\b|\b(?:match|in) +{0}\b"
    r"|\b{0} +instanceof\b"
)


@dataclass(frozen=True)
class Expected:
    """The names that fit at a place, and what they are the members of."""

    members: Members
    holder: Symbol | None = None
    is_foreign: bool = False  # in Go, of another package

    @property
    def names(self) -> list[str]:
        """Those that may be offered: Go hides a package's lower-case names from the others."""
        names = filter(WORD.fullmatch, self.members.found)
        return [it for it in names if it[0].isupper() or not self.is_foreign]

    def is_elsewhere(self, library: Library, name: str) -> bool:
        """Whether another file gives the type this member, as TypeScript's interfaces allow."""
        it = self.holder and self.holder.definition
        is_script = self.holder and self.holder.module.outline.language.family == "script"
        if not (it and is_script):
            return False
        return bool(library.catalog.count(f"{term_of('interface', it.name)} {term_of(name)}", None))


def expected(
    resolver: Resolver, own: Module, position: int, above: str, written: str, after: str
) -> Expected | None:
    """For a name that starts where `written` ends. That text is not in `own`, where it would
    stand at `position`."""
    before, family = (above + written)[-REACH:], own.outline.language.family
    if (module := _imported_from(family, before, after)) is not None:
        holder = resolver.imported(own, module)
        if holder is None:
            return None
        members = resolver.members(holder)
        members.implicit += "|type" * (family == "script")
        return Expected(members, holder)
    if steps := receiver(before):
        found = _after_dot(resolver, own, position, steps, written, after)
        is_module = found and found.holder and found.holder.location
        return None if family == "rust" and is_module and before.endswith(".") else found
    is_use = family == "go" and steps is None and _GO_USE.search(before[-12:])
    return (
        _in_go(resolver, own, position, written)
        if is_use and not _GO_DECLARES.match(after)
        else None
    )


def _after_dot(
    resolver: Resolver, own: Module, position: int, steps: Steps, written: str, after: str
) -> Expected | None:
    symbol, family = resolver.meaning(own, position, steps), own.outline.language.family
    if not (holder := symbol and resolver.type_of(symbol)):
        return None
    members = resolver.members(holder)
    is_looped = re.match(rf".*\bfor [\w, ()]*\b{re.escape(steps[0])}\b", after)
    members.is_whole &= not (is_looped or _may_differ(own, position, steps, written))
    if family in ("python", "script"):  # an assignment anywhere makes a member
        texts = (own.outline.source, written.encode(errors="replace"))
        members.unlisted += [(r"\.%s\s*=(?!=)", text) for text in texts]
    if own.whole and holder.module is own.whole:  # which may lack the newest members
        members.unlisted.append((r"\b%s\b", own.outline.source))
    home = holder.module.file
    is_foreign = holder.location or (home and own.file and home.parent != own.file.parent)
    return Expected(members, holder, family == "go" and bool(is_foreign))


def _in_go(resolver: Resolver, own: Module, position: int, written: str) -> Expected:
    """The bare names of the package, the file and the language."""
    members, tops = resolver.in_scope(own), [own.whole.outline.top] if own.whole else []
    members.implicit = _GO_BUILTINS
    for scope in own.outline.around(position) + tops:
        members.found |= {it.name: None for it in scope.inner if it.name and not it.owner}
    texts = (own.outline.source, written.encode(errors="replace"))
    members.unlisted += [(r"\b%s\b", text) for text in texts]
    return Expected(members)


def _imported_from(family: str, before: str, after: str) -> str | None:
    found = None
    # From the line that the last such statement starts on.
    start = max(map(before.rfind, ("import ", "from ", "export ", "use ")))
    before = before[before.rfind("\n", 0, start) + 1 :] if start >= 0 else ""
    if family == "python":
        if found := _PYTHON_PATH.search(before):
            return found[1] if found[1].strip(".") else found[1] + "."
        found = _PYTHON_LIST.search(before)
    elif family == "script" and _SCRIPT_LIST.search(before):
        found = _SCRIPT_SOURCE.match(after[:REACH])
    elif family in ("rust", "java"):
        found = (_RUST_USE if family == "rust" else _JAVA_IMPORT).search(before)
    return found[1] if found else None


def _may_differ(own: Module, position: int, steps: Steps, written: str) -> bool:
    """Whether the chain's start was narrowed, or is bound anew in text that the outline lacks."""
    root = re.escape(steps[0])
    function = next(
        (it for it in own.outline.around(position)[::-1] if it.kind == "function"), None
    )
    start = function.start if function else max(0, position - REACH)
    above = own.outline.source[start:position].decode(errors="replace")
    # A name that stands bare in the new text may be a parameter or a variable of that text.
    bare = rf"(?<![\w.]){root}\b\s*(?:[\w*,:)=|]|-> )"
    is_bare = steps[0] not in ("self", "this") and re.search(bare, written)
    if own.outline.language.family == "go":
        return bool(is_bare and re.search(r":=|\bfunc\b|\bvar\b", written))
    chain = r"(?:\.\w+)*"
    return bool(is_bare or re.search(_NARROWS.format(root + chain), above + written))
