"""The names that an import statement brings, in each language's syntax."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tree_sitter import Node

EVERYTHING = "*"
ITSELF = ""  # as a name, the whole module; as a module, the importing file
_LISTED = re.compile(r"\s*(?:type\s+(?!as\b))?([\w$.*]+)(?:(?:\s+as\s|\s*:)\s*([\w$]+))?")
_SCRIPT_COMMENT = re.compile(r"""('[^'\n]*'|"[^"\n]*")|//.*|/\*[\s\S]*?\*/""")
_COMMENT = re.compile(r"#.*|//.*|/\*[\s\S]*?\*/")


@dataclass(frozen=True, slots=True)
class Import:
    module: str
    name: str  # as the module has it
    local: str  # as this file has it
    is_export: bool = True  # other files can import it from this one


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def _listed(listing: str) -> Iterator[tuple[str, str | None]]:
    """Each name, and its alias, in a list such as `a, b as c`."""
    items = (_LISTED.match(item) for item in _COMMENT.sub("", listing).split(","))
    return ((item[1], item[2]) for item in items if item)


def _python(node: Node) -> Iterator[Import]:
    listing = re.sub(r"[\\()]", " ", re.split(r"\bimport\b", text_of(node), maxsplit=1)[-1])
    module = text_of(node.child_by_field_name("module_name"))
    for name, alias in _listed(listing):
        if module:
            yield Import(module, name, alias or name)
        else:  # `import a.b` binds `a`
            top = name.partition(".")[0]
            yield Import(name if alias else top, ITSELF, alias or top)


def _script(node: Node) -> Iterator[Import]:
    is_export = node.type == "export_statement"
    if is_export and any(child.type == "default" for child in node.children):
        declared = node.child_by_field_name("declaration")
        named = declared.child_by_field_name("name") if declared else None
        yield Import(ITSELF, text_of(named or node.child_by_field_name("value"))[:99], "default")
        return
    text = _SCRIPT_COMMENT.sub(r"\1", text_of(node))
    source = re.search(r"""(?:\bfrom|(require)\()\s*['"]([^'"]+)['"]\)?(.?)""", text)
    if source and source[3] in (".", "("):  # only a part of the module is kept
        return
    module, clause = (source[2], text[: source.start()]) if source else (ITSELF, text)
    whole, _, listing = re.sub(r"^(?:import|export)\b(?:\s+type\b)?", "", clause).partition("{")
    for name, alias in _listed(whole):
        if name == EVERYTHING:
            yield Import(module, ITSELF if alias else name, alias or name, is_export)
        elif source:
            yield Import(module, ITSELF if source[1] else "default", name, is_export)
    for name, alias in _listed(listing.partition("}")[0]):
        yield Import(module, name, alias or name, is_export)


def _go(node: Node) -> Iterator[Import]:
    path = text_of(node.child_by_field_name("path")).strip('"`')
    alias = text_of(node.child_by_field_name("name"))
    if alias == ".":
        yield Import(path, EVERYTHING, EVERYTHING, False)
    else:
        yield Import(path, ITSELF, alias or re.sub(r"/v\d+$", "", path).rpartition("/")[2], False)


def _rust(node: Node) -> Iterator[Import]:
    if node.type == "mod_item":
        name = text_of(node.child_by_field_name("name"))
        yield Import(f"self::{name}", ITSELF, name)
        return
    # `use a::{b::{c, d}, e}` is a tree, and `starts` holds the path to each open brace.
    starts: list[list[str]] = [[]]
    tree = _COMMENT.sub("", text_of(node.child_by_field_name("argument")))
    for item, sign in re.findall(r"([^{},]*)([{},]|$)", tree):
        path, _, alias = " ".join(item.split()).partition(" as ")
        *module, name = [*starts[-1], *re.findall(r"[\w*]+", path)] or [""]
        if sign == "{":
            starts.append([*module, name])
        elif path and name == "self" and module:
            yield Import("::".join(module), ITSELF, alias or module[-1])
        elif path:
            yield Import("::".join(module) or name, name if module else ITSELF, alias or name)
        if sign == "}" and len(starts) > 1:
            starts.pop()


def _java(node: Node) -> Iterator[Import]:
    if found := re.search(r"([\w.]+)\.([\w*]+)\s*;", text_of(node)):
        yield Import(found[1], found[2], found[2], False)


def _c(node: Node) -> Iterator[Import]:
    yield Import(text_of(node.child_by_field_name("path")).strip('"<>'), EVERYTHING, EVERYTHING)


IMPORTS_IN: dict[str, Callable[[Node], Iterator[Import]]] = {
    "python": _python,
    "script": _script,
    "go": _go,
    "rust": _rust,
    "java": _java,
    "c": _c,
}
