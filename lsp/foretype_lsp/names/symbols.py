"""What a name can stand for, and the names that one file or type has by itself."""

import re
from dataclasses import dataclass, field, replace
from functools import lru_cache

from foretype_lsp.names.library import MAX_READS, Module
from foretype_lsp.names.locations import Location
from foretype_lsp.syntax.expressions import value_steps
from foretype_lsp.syntax.imports import EVERYTHING
from foretype_lsp.syntax.outline import Definition

# Signs that a file or a type makes names as it runs, or as it is compiled.
_DYNAMIC = {
    "python file": rb"(?m)^\S.*\b__getattr__|def __getattr__\((?!self|cls|\s)|sys\.modules\["
    rb"|\b(?:globals|exec)\(|^\S.*\b(?:locals|vars)\(|_convert_",
    "python type": rb"__getattr|__get__|__dict__(?:\[|\.update|\s*=)"
    rb"|(?:setattr|vars)\((?:self|cls)",
    "script file": rb"\bexports\b|\bexport\s*=",
    "script type": rb"\(this\b[,)]|\bthis\[",
    "rust file": rb"derive\([^)]*Builder"
    rb"|#\[(?!derive|cfg|allow|doc|inline|test|must_use|repr|serde)",
    "java type": rb"@(?:Builder|SuperBuilder)",
}


@dataclass(frozen=True)
class Symbol:
    """A definition; or with none, the module or package at a location."""

    module: Module
    definition: Definition | None = None
    location: Location | None = None
    is_certain: bool = True
    is_instance: bool = False  # a value of the type, and not the type itself


@dataclass
class Members:
    """What may follow a dot. A name with no symbol is followed only when it is asked for."""

    found: dict[str, Symbol | None] = field(default_factory=dict)
    is_whole: bool = True  # no other name exists, unless `unlisted` allows it
    unlisted: list[tuple[str, bytes]] = field(default_factory=list)  # a pattern, and where to look
    implicit: str = "(?!)"

    def has(self, name: str) -> bool:
        if name in self.found or re.fullmatch(self.implicit, name):
            return True
        word = re.escape(name)
        return any(re.search((it % word).encode(), text) for it, text in self.unlisted)

    def copy(self) -> "Members":
        return Members(dict(self.found), self.is_whole, list(self.unlisted), self.implicit)

    def has_start(self, start: str) -> bool:
        return any(name.startswith(start) for name in self.found) or start.startswith("__")

    def add(self, other: "Members") -> None:
        self.found.update((name, it) for name, it in other.found.items() if name not in self.found)
        self.is_whole &= other.is_whole
        self.unlisted += other.unlisted


@lru_cache(maxsize=MAX_READS)
def exports_of(module: Module) -> Members:
    outline, found = module.outline, members_of(module, module.outline.top)
    public = {it.name for it in outline.top.inner if is_public(module, it)}
    passed_on = (it.local for it in outline.imports if it.is_export and it.local != EVERYTHING)
    found.found = dict.fromkeys(passed_on) | {n: it for n, it in found.found.items() if n in public}
    if outline.language.family == "python" and b"global " in outline.source:
        found.unlisted.append((r"\bglobal\b.*\b%s\b", outline.source))
    found.is_whole &= outline.language.family != "java"
    return found


def members_of(module: Module, holder: Definition) -> Members:
    outline, by_name = module.outline, dict[str, list[Definition]]()
    for it in holder.inner:
        if it.name and it.kind != "extension" and (not it.owner or holder.kind == "extension"):
            by_name.setdefault(it.name, []).append(it)
    text = outline.source[holder.start : holder.end]
    dynamic = _DYNAMIC.get(f"{outline.language.family} {holder.kind}")
    is_whole = not (holder.is_open or module.is_cut or (dynamic and re.search(dynamic, text)))
    unlisted = [(r"\b%s\b", outline.source)] * outline.has_errors
    if dynamic and holder.kind == "type":
        owners = f"self|cls|this|prototype|{re.escape(holder.name)}"
        unlisted.append((rf"""(?:\b(?:{owners})\.|["'])%s\b""", outline.source))
    return Members({name: one_of(module, it) for name, it in by_name.items()}, is_whole, unlisted)


def one_of(module: Module, definitions: list[Definition]) -> Symbol | None:
    """The one that says most. It is certain only if the others say nothing else."""
    if not definitions:
        return None
    best = max(definitions, key=lambda it: (it.kind == "type", bool(it.type), it.value != "None"))
    is_declared = bool(best.type) and all(
        it.kind != "function" and not it.type for it in definitions if it is not best
    )
    return Symbol(
        module, best, is_certain=agree(definitions) or (is_declared and best.kind != "type")
    )


def agree(definitions: list[Definition]) -> bool:
    return len(definitions) == 1 or (
        len({(it.kind, it.type or value_steps(it.value)) for it in definitions}) == 1
    )


def only_if(is_certain: bool, symbol: Symbol | None) -> Symbol | None:
    """The symbol, which stays certain only if that is."""
    return symbol if is_certain or symbol is None else replace(symbol, is_certain=False)


def is_public(module: Module, definition: Definition) -> bool:
    outline = module.outline
    return (
        outline.language.family != "script"
        or definition.is_exported
        or b"exports" in outline.source
    )
