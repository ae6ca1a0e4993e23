"""Follows a chain of names to its definition, and lists what may come after a dot."""

import re
from collections.abc import Iterator
from dataclasses import replace

from foretype_lsp.names.finders import locate, package_of
from foretype_lsp.names.library import Library, Module
from foretype_lsp.names.locations import Location, child_of, children
from foretype_lsp.names.symbols import (
    Members,
    Symbol,
    agree,
    exports_of,
    is_public,
    members_of,
    one_of,
    only_if,
)
from foretype_lsp.syntax.expressions import AWAITED_CALL, CALL, Steps, type_steps, value_steps
from foretype_lsp.syntax.imports import EVERYTHING, ITSELF, Import
from foretype_lsp.syntax.outline import Definition

MAX_STEPS = 2000  # for one question, however the imports and types go round
MAX_DEPTH = 40
_SELVES = {"python": ("self", "cls"), "script": ("this",), "rust": ("self", "Self")}
_SELVES |= dict.fromkeys(("java", "c"), ("this",))
# Bases that add no member of their own.
_PLAIN = {
    "python": r"object|(?:(?:t|typing)\.)?(?:Generic|Protocol)|(?:abc\.)?ABC",
    "java": r"Object|Serializable|Cloneable",
    "go": r"bool|string|byte|rune|u?int\d*|uintptr|float\d+",
}
_IMPLICIT = {
    "python": r"__\w+__|mro|register",
    "script": r"prototype|constructor|name|length|call|apply|bind|to(?:Locale)?String|valueOf"
    r"|hasOwnProperty",
    "java": r"class|this|super|new|length|equals|hashCode|toString|getClass|notify(?:All)?|wait"
    r"|clone",
    "rust": r"self|super",
}


class Resolver:
    """It remembers its answers, so make it anew when a file changes.

    Where it cannot tell, it answers None, or is not certain.
    """

    def __init__(self, library: Library, own: Module) -> None:
        self._library = library
        self._own = own
        self._locations: dict[tuple[object, str], Location | None] = {}
        self._members: dict[object, Members] = {}
        self._tops: dict[tuple[Module, str, bool], Symbol | None] = {}
        self._asking: set[object] = set()
        self._steps = 0

    def meaning(self, module: Module, position: int, steps: Steps) -> Symbol | None:
        """What a chain stands for, where it is written at that position."""
        if not steps or not self._enter(key := (module, position, steps)):
            return None
        try:
            symbol = self._first(module, position, steps[0])
            for step in steps[1:]:
                if symbol and step in (CALL, AWAITED_CALL):
                    symbol = self.type_of(symbol, step)
                elif symbol and (holder := self.type_of(symbol)):
                    symbol = only_if(holder.is_certain, self.member(holder, step))
                    outer, it = holder.definition, symbol.definition if symbol else None
                    if outer and it and outer.bases and it.kind == "function":
                        # A base's method that returns "its class" returns the heir's.
                        is_own = outer.start <= it.start < outer.end or it.owner
                        symbol = only_if(bool(is_own), symbol)
                else:
                    return None
            return symbol
        finally:
            self._asking.discard(key)

    def type_of(self, symbol: Symbol, call: str = "") -> Symbol | None:
        """The type or module whose members come after it, or after a call of it."""
        it, module = symbol.definition, symbol.module
        if it is None or it.kind == "type":
            if call and symbol.is_instance:
                return None
            return replace(symbol, is_instance=True) if call else symbol
        is_declared = it.type not in ("", "var", "auto")
        if it.kind == "function":
            is_property = re.search(rb"property\s*\Z|\Aget ", _lead(module, it))
            if it.is_open or bool(is_property) == bool(call):
                return None
        elif call and is_declared:
            return None
        if is_declared:
            family = module.outline.language.family
            steps = type_steps(it.type, family, is_awaited=call == AWAITED_CALL)
        else:
            steps = value_steps(it.value)
            steps += (call,) if steps and call else ()
        found = self.meaning(module, it.start, steps)
        if not found or found.definition is it or not self._enter(it):
            return None
        try:
            found = only_if(symbol.is_certain, self.type_of(found))
            return replace(found, is_instance=True) if found and is_declared else found
        finally:
            self._asking.discard(it)

    def member(self, holder: Symbol, name: str) -> Symbol | None:
        if holder.location:
            return self._exported(holder.module, holder.location, name)
        return self.members(holder).found.get(name)

    def members(self, holder: Symbol) -> Members:
        """Of a type or a module."""
        if holder not in self._members:
            found = self._members_anew(holder)
            if self._asking:  # a part of a circle, perhaps, and so not all of it
                return found
            self._members[holder] = found
        return self._members[holder].copy()

    def _members_anew(self, holder: Symbol) -> Members:
        if not self._enter(key := holder.definition or holder.location):
            return Members(is_whole=False)
        try:
            found = self._of_type(holder) if holder.definition else self._of_modules([holder])
        finally:
            self._asking.discard(key)
        found.is_whole &= holder.is_certain and self._has_time
        it = holder.definition
        if holder.is_instance and it:  # an enum's value is a string or a number
            found.is_whole &= b"enum " not in holder.module.outline.source[it.start : it.head]
        found.implicit = _IMPLICIT.get(holder.module.outline.language.family, found.implicit)
        return found

    def imported(self, importer: Module, name: str) -> Symbol | None:
        """The module that a file would get by this name."""
        is_by_folder = importer.file and importer.outline.language.family in ("python", "script")
        key = importer.file.parent if importer.file and is_by_folder else importer, name
        if key not in self._locations:
            self._locations[key] = locate(self._library, importer, name)
        location = self._locations[key]
        return Symbol(importer, None, location, not location.is_guess) if location else None

    def in_scope(self, module: Module) -> Members:
        """The names of other files that this one can use bare."""
        if module not in self._members:
            imported = (it.local for it in module.outline.imports if it.local != EVERYTHING)
            found = self._members[module] = Members(dict.fromkeys(imported))
            found.add(self._of_modules(list(self._wholes(module))))
        return self._members[module].copy()

    @property
    def _has_time(self) -> bool:
        return self._steps < MAX_STEPS

    def _enter(self, key: object) -> bool:
        self._steps = self._steps + 1 if self._asking else 0
        if key in self._asking or len(self._asking) >= MAX_DEPTH or not self._has_time:
            return False
        self._asking.add(key)
        return True

    def _first(self, module: Module, position: int, name: str) -> Symbol | None:
        family, scopes = module.outline.language.family, module.outline.around(position)
        if family == "rust" and name in ("crate", "super"):
            return self.imported(module, name)
        if name in _SELVES.get(family, ()) or name == "Self":
            return self._own_type(module, scopes)
        for scope in scopes[:-1]:
            if scope.kind in ("function", "scope") and (bound := scope.named(name)):
                above = [it for it in bound if it.start <= position]
                return only_if(agree(bound), Symbol(module, above[-1])) if above else None
            is_visible = family in ("java", "c") or (scope is scopes[0] and family == "python")
            bound = scope.named(name) if scope.kind == "type" and is_visible else []
            if bound and not bound[0].start <= position < bound[0].end:
                return one_of(module, bound)
            may_inherit = scope.kind == "type" and scope.bases and family == "java"
            if may_inherit and (found := self.member(Symbol(module, scope), name)):
                return found
        return self._defined(module, name, is_inside=True)

    def _own_type(self, module: Module, scopes: list[Definition]) -> Symbol | None:
        for scope in scopes:
            if scope.owner or scope.kind == "extension":
                return self._defined(module, scope.owner or scope.name, is_inside=True)
            if scope.kind == "type" and module.whole:
                return only_if(False, self._defined(module, scope.name, is_inside=True))
            if scope.kind == "type":
                # A mixin uses what its heirs define, and `this` may be bound to anything.
                is_fixed = module.outline.language.name in ("java", "typescript", "tsx")
                functions = sum(it.kind == "function" for it in scopes[: scopes.index(scope)])
                is_plain = functions == 1 and not re.search(
                    rb"\bfunction\b|\bnew\b[^;]*\{",
                    module.outline.source[scope.start : scopes[0].start + 99],
                )
                return Symbol(module, scope, is_certain=is_fixed and is_plain)
        return None

    def _defined(self, module: Module, name: str, *, is_inside: bool) -> Symbol | None:
        """A top-level name, as the file itself sees it, or as its importers do."""
        if module.whole and not any(it.local == name for it in module.outline.imports):
            return self._defined(module.whole, name, is_inside=is_inside)
        if (key := (module, name, is_inside)) not in self._tops and self._enter(key):
            try:
                self._tops[key] = None  # which ends a circle of imports
                self._tops[key] = self._defined_anew(module, name, is_inside)
            finally:
                self._asking.discard(key)
        return self._tops.get(key)

    def _defined_anew(self, module: Module, name: str, is_inside: bool) -> Symbol | None:
        outline = module.outline
        defined = [it for it in outline.top.named(name) if is_inside or is_public(module, it)]
        defined = [it for it in defined if it.kind != "extension"]
        imports = [it for it in outline.imports if it.local == name and (is_inside or it.is_export)]
        imports = [it for it in imports if it.module != ITSELF or not is_inside]
        if imports and (not defined or outline.language.family == "script"):
            is_alone = len(set(imports)) == 1 and not defined
            return only_if(is_alone, self._follow(module, imports[0]))
        if defined:
            return only_if(not imports, one_of(module, defined))
        wholes = filter(None, self._wholes(module, is_inside=is_inside))
        found = (only_if(it.is_certain, self.member(it, name)) for it in wholes)
        return next(filter(None, found), None)

    def _follow(self, module: Module, item: Import) -> Symbol | None:
        if item.module == ITSELF:
            return self._defined(module, item.name, is_inside=True)
        whole = self.imported(module, item.module)
        if whole is None or item.name == ITSELF:
            return whole
        return only_if(whole.is_certain, self.member(whole, item.name))

    def _wholes(self, module: Module, *, is_inside: bool = True) -> Iterator[Symbol | None]:
        """The modules that it has every name of; None for one that cannot be found."""
        if is_inside and (package := package_of(self._library, module, self._own)):
            yield Symbol(module, None, package)
        for item in module.outline.imports:
            if item.local == EVERYTHING and (is_inside or item.is_export):
                yield self.imported(module, item.module)

    def _modules(self, importer: Module, location: Location) -> Iterator[Module | None]:
        for module in map(self._library.module, location.files):
            package = module.outline.package if module else ""
            if importer.outline.language.family == "go" and module:
                # A folder may also hold its tests' package, and programs that generate code.
                own = importer.outline.package
                if (own != package) if location.is_own and own else package.endswith("_test"):
                    continue
            yield module

    def _exported(self, importer: Module, location: Location, name: str) -> Symbol | None:
        family = importer.outline.language.family
        modules = list(filter(None, self._modules(importer, location)))
        if family == "go":  # no file of a package passes on another's names
            homes = [it for it in modules if it.outline.top.named(name)]
            found = one_of(homes[0], homes[0].outline.top.named(name)) if homes else None
            return only_if(len(homes) == 1, found)
        for module in modules:
            if family == "java" and (main := module.outline.top.named(_stem(module))):
                return self.member(Symbol(module, main[0]), name)
            if found := self._defined(module, name, is_inside=False):
                return found
            if any(it.local == name and it.module.strip(".") for it in module.outline.imports):
                return None
        child = (
            child_of(self._library, location.folders, name, family) if location.folders else None
        )
        if child and family == "java" and child.files:
            home = self._library.module(child.files[0])
            return one_of(home, home.outline.top.named(name)) if home else None
        return Symbol(importer, None, replace(child, is_guess=not child.files)) if child else None

    def _of_modules(self, ahead: list[Symbol | None]) -> Members:
        """Their names, and those of the modules that they pass on whole."""
        found, seen = Members(), set[Location]()
        for holder in ahead:
            location = holder.location if holder else None
            if not (holder and location and location.files and holder.is_certain):
                found.is_whole = False
            if holder and location and location not in seen:
                seen.add(location)
                names = dict(children(self._library, location))
                barred = " ".join(name for name in names if not names[name]).encode()
                offered = dict.fromkeys(name for name in names if names[name])
                found.add(
                    Members(offered, not location.is_guess, [(r"\b%s\b", barred)] * bool(barred))
                )
                for module in self._modules(holder.module, location):
                    found.add(exports_of(module) if module else Members(is_whole=False))
                    ahead += self._wholes(module, is_inside=False) if module else ()
        return found

    def _of_type(self, holder: Symbol) -> Members:
        module, it = holder.module, holder.definition
        assert it
        found, family = members_of(module, it), module.outline.language.family
        homes: list[Module | None] = [module]
        if family == "go" and (package := package_of(self._library, module, self._own)):
            homes = list(self._modules(module, package))
        for home in homes:
            if home is None or home.is_cut:
                found.is_whole = False
                continue
            if home.outline.has_errors:
                found.unlisted.append((r"\b%s\b", home.outline.source))
            for other in home.outline.top.inner:
                if other.owner == it.name:
                    found.found.setdefault(other.name, Symbol(home, other))
                elif (
                    other.name == it.name
                    and other is not it
                    and other.kind in ("type", "extension")
                ):
                    found.add(members_of(home, other))
        for base in it.bases:
            steps = type_steps(base, family)
            parent = self.meaning(module, it.start - 1, steps)
            if parent and parent.definition and parent.definition.kind == "type":
                found.add(self.members(parent))
            else:
                found.is_whole &= bool(re.fullmatch(_PLAIN.get(family, "(?!)"), ".".join(steps)))
            if steps and family == "go":  # embedded, and so a field
                found.found.setdefault(steps[-1], parent)
        return found


def _lead(module: Module, function: Definition) -> bytes:
    """A Python function's decorators, or the first word of a script's."""
    source, start = module.outline.source, function.start
    is_python = module.outline.language.family == "python"
    return source[max(0, start - 80) : start] if is_python else source[start : start + 4]


def _stem(module: Module) -> str:
    return module.file.stem if module.file else ""
