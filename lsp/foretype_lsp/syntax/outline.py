"""What a file defines and imports, and which of its lines are code.

Each language has a query in `queries/`, and all use the same captures:

    @type, @function, @value   a definition, with its @name and perhaps the @owner of a method
    @member                    a value that belongs to the type around it, as `self.x = 1` does
    @extension                 more members for the type with this @name
    @scope, @bound             a nameless scope, and a pattern whose names have no known type
    @base                      a type whose members the definition around it also has
    @open                      the definition around it may have members that are not written
    @import, @package
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.resources import files

from tree_sitter import Node, Query, QueryCursor, Tree

from foretype_lsp.syntax.imports import IMPORTS_IN, Import
from foretype_lsp.syntax.languages import Language
from foretype_lsp.syntax.reading import Reading

PARSE_SECONDS = 1.0
LONGEST_LINE = 200
SIGNATURE_LINES = 8
MAX_NESTING = 200
MEMBER_NESTING = 4  # deep enough for what other files can name, and far quicker
WORD = re.compile(r"[^\W\d][\w$]*")
_QUERIES = {
    "javascript": ("script", "javascript"),
    "typescript": ("script", "typescript"),
    "tsx": ("script", "typescript"),
    "cpp": ("c", "cpp"),
}
_KINDS = ("type", "function", "value", "member", "extension", "scope")
_LONGEST_EXPRESSION = 2000  # bytes

Match = dict[str, list[Node]]


@dataclass(eq=False, slots=True)
class Definition:
    name: str
    kind: str  # "file", or one of the captures
    start: int  # in bytes
    end: int
    rows: range  # of its signature
    head: int = 0  # where its signature ends
    type: str = ""  # as declared, or as returned
    value: str = ""
    owner: str = ""  # the type of a method that is written outside it
    is_open: bool = False
    is_exported: bool = False
    bases: list[str] = field(default_factory=list)
    inner: list["Definition"] = field(default_factory=list)

    def named(self, name: str) -> list["Definition"]:
        return [it for it in self.inner if it.name == name and not it.owner]


@dataclass(eq=False)
class Outline:
    source: bytes = field(repr=False)
    language: Language
    lines: list[str] = field(repr=False)  # blank where there is no code
    top: Definition
    imports: list[Import] = field(default_factory=list)
    package: str = ""
    has_errors: bool = False

    @cached_property
    def words(self) -> Counter[str]:
        """How often its code has each."""
        return Counter(word for line in self.lines if line for word in WORD.findall(line))

    def text(self, node: Node | None) -> str:
        """Of a short node."""
        if node is None:
            return ""
        start, end = node.byte_range
        is_short = end - start <= _LONGEST_EXPRESSION
        return self.source[start:end].decode(errors="replace") if is_short else "?"

    def around(self, position: int) -> list[Definition]:
        """The definitions that hold a position, the innermost first."""
        found = [self.top]
        while holders := [it for it in found[-1].inner if it.start <= position < it.end]:
            found.append(max(holders, key=lambda it: (it.end - it.start, len(it.inner))))
        return found[::-1]


def outline_of(text: str, language: Language, nesting: int = MAX_NESTING) -> Outline:
    source = text.encode(errors="replace")
    lines = [line.rstrip() if len(line) <= LONGEST_LINE else "" for line in text.split("\n")]
    outline = Outline(source, language, lines, Definition("", "file", 0, len(source) + 1, range(0)))
    tree = None if language.is_data else Reading.of(source, language, PARSE_SECONDS).tree
    if tree is None:
        outline.top.is_open = True
        if language.comment:
            lines[:] = ["" if it.lstrip().startswith(language.comment) else it for it in lines]
        return outline
    outline.has_errors = tree.root_node.has_error
    for match in _matches(tree, _prose_query(language), MAX_NESTING):
        _blank(outline, match["prose"][0])
    outline.top.is_open = language.family not in IMPORTS_IN
    marks: list[tuple[Node, str, Match]] = []
    for match in [] if outline.top.is_open else _matches(tree, _query(language), nesting):
        for capture, (node, *_) in match.items():
            if capture == "import":
                outline.imports += IMPORTS_IN[language.family](node)
            elif capture == "package":
                outline.package = outline.text(node)
            elif capture in _KINDS or capture in ("bound", "base", "open"):
                marks.append((node, capture, match))
    marks.sort(key=lambda it: (it[0].start_byte, -it[0].end_byte, it[1] not in _KINDS))
    _nest(outline, marks)
    return outline


def _matches(tree: Tree, query: Query, nesting: int) -> list[Match]:
    cursor = QueryCursor(query)
    cursor.set_max_start_depth(nesting)
    found = cursor.matches(tree.root_node, progress_callback=lambda *_: False)  # lets threads run
    return [match for _, match in found]


@cache
def _query(language: Language) -> Query:
    folder, names = files(__package__) / "queries", _QUERIES.get(language.name, (language.name,))
    text = "".join((folder / f"{name}.scm").read_text("utf-8") for name in names)
    return Query(language.loaded(), text)


@cache
def _prose_query(language: Language) -> Query:
    grammar = language.loaded()
    named = filter(grammar.node_kind_is_named, range(grammar.node_kind_count))
    kinds = {grammar.node_kind_for_id(it) or "" for it in named}
    comments = " ".join(f"({kind}) @prose" for kind in kinds if kind.endswith("comment"))
    docstrings = " (expression_statement (string) @prose)" * (language.name == "python")
    return Query(grammar, comments + docstrings)


def _blank(outline: Outline, node: Node) -> None:
    """A line that also has code stays."""
    (first, column), (last, end) = node.start_point, node.end_point
    first += bool(outline.source[node.start_byte - column : node.start_byte].strip())
    last -= not end or len(outline.lines[last].encode(errors="replace")) > end
    outline.lines[first : last + 1] = [""] * (last + 1 - first)


def _nest(outline: Outline, marks: list[tuple[Node, str, Match]]) -> None:
    holders = [outline.top]
    for node, capture, match in marks:
        start, end = node.start_byte, node.end_byte
        # `a, b int` defines two values, side by side.
        is_value = capture in ("value", "member")
        while end > holders[-1].end or (
            is_value
            and (start, end, "value") == (holders[-1].start, holders[-1].end, holders[-1].kind)
        ):
            holders.pop()
        holder = holders[-1]
        if capture == "open":
            holder.is_open = True
        elif capture == "base":
            holder.bases.append(outline.text(node))
        elif capture == "bound":
            scope = next(it for it in reversed(holders) if it.kind != "value")
            scope.inner += _bound_in(outline, node)
        else:
            definition = _definition(outline, node, capture, match)
            if capture == "member":
                owner = next((it for it in reversed(holders) if it.kind == "type"), None)
                definition.end = definition.start  # what is written there stays in its function
                (owner.inner if owner else []).append(definition)
                continue
            if holder.kind == "value" and is_value and node.type == "assignment":  # a = b = 1
                holder = next(it for it in reversed(holders) if it.kind != "value")
            if holder.kind == "extension" and capture != "scope":
                definition.owner = holder.name
            holder.inner.append(definition)
            holders.append(definition)


def _bound_in(outline: Outline, pattern: Node) -> Iterator[Definition]:
    row, start = pattern.start_point.row, pattern.start_byte
    for name in WORD.findall(outline.text(pattern)):
        yield Definition(name, "value", start, start, range(row, row + 1), start, is_exported=True)


def _definition(outline: Outline, node: Node, kind: str, match: Match) -> Definition:
    if kind == "scope":
        return Definition("", kind, node.start_byte, node.end_byte, range(0))
    name, part = match["name"][0], node.child_by_field_name
    value = part("right") or part("value") or _declared_value(name)
    while inner := _declarator(name):  # C has the name inside its type
        kind, name = "function" if name.type == "function_declarator" else kind, inner
    owner, _, written = outline.text(name).rpartition("::")
    # Java's annotations are part of a declaration, and no part of its signature.
    first = (name if node.type.endswith("declaration") else node).start_point.row
    last, head = _end_of_signature(node, kind, value)
    holder = node.parent
    while holder and holder.type.endswith("_declaration"):
        holder = holder.parent
    return Definition(
        _first_word(written) if kind == "extension" else written.strip("'\""),
        kind,
        node.start_byte,
        node.end_byte,
        range(first, min(max(first, last) + 1, first + SIGNATURE_LINES)),
        head,
        outline.text(part("return_type") or part("result") or part("type")),
        outline.text(value),
        _first_word(outline.text(match["owner"][0]) if "owner" in match else owner),
        is_exported=bool(holder and holder.type == "export_statement"),
    )


def _end_of_signature(node: Node, kind: str, value: Node | None) -> tuple[int, int]:
    """A row, and a position."""
    if kind in ("type", "function") and (body := node.child_by_field_name("body")):
        before = body.prev_sibling
        while before and before.is_extra:
            before = before.prev_sibling
        return (before or body).end_point.row, (before or body).end_byte
    if kind == "function":
        return node.end_point.row, node.end_byte
    parameters = value.child_by_field_name("parameters") if value else None
    return (
        parameters.end_point.row if parameters else 0,
        value.start_byte if value else node.end_byte,
    )


def _declarator(node: Node) -> Node | None:
    if not node.type.endswith("_declarator"):
        return None
    return node.child_by_field_name("declarator") or next(iter(node.named_children), None)


def _declared_value(name: Node) -> Node | None:
    """Java and C hold it beside the name."""
    holder = name if name.type == "init_declarator" else name.parent
    return holder.child_by_field_name("value") if holder else None


def _first_word(text: str) -> str:
    return found[0] if text and (found := WORD.search(text)) else ""
