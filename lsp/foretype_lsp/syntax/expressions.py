"""Reduces an expression or a type to a chain of steps, such as `shop`, `open_cart`, CALL."""

import re

from foretype_lsp.syntax.outline import WORD

CALL, AWAITED_CALL = "()", "await ()"
Steps = tuple[str, ...]

_LITERAL = re.compile(r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`[^`]*`""")
_NAME = r"[^\W\d][\w$]*"
_DOT = r"\s*(?:[?!]?\.|->|::)\s*"
_CHAIN = re.compile(rf"{_NAME}(?:\(\))*(?:{_DOT}{_NAME}(?:\(\))*)*")
_STEP = re.compile(rf"{_NAME}|\(\)")
_LEAD = re.compile(r"(?:[&*]\s*|(?:await|new|mut)\s+)*")
_QUALIFIER = re.compile(r"""['"&*:]|\b(?:const|mut|struct|union|dyn|impl|final|readonly)\b""")
_NOTHING = re.compile(r"\s*\|\s*(?:None|null|undefined)\b|\b(?:None|null|undefined)\s*\|\s*")
# Types that have the members of what they hold.
_WRAPPERS = {
    "python": r"(?:\w+\.)*(?:Optional|Final|ClassVar)\[(.*)\]",
    "script": r"Readonly<(.*)>",
    "rust": r"(?:\w+\.)*(?:Box|Rc|Arc)<(.*)>",
}
_GENERIC = re.compile(r"([\w$.]+)(?:<.*>)?", re.DOTALL)
_INDEXED = re.compile(r"([\w$.]+)(?:\[.+\])?", re.DOTALL)
_FIRST_RESULT = re.compile(r"\(\s*(?:\w+\s+(?=[\w*]))?([^,()]+)[,)]")
_LONGEST = 400  # characters before the cursor that a chain may start in


def flattened(code: str) -> str:
    """With nothing left inside strings and closed brackets. What is still open keeps its text."""
    levels = [""]
    for token in re.split(r"([][(){}])", _LITERAL.sub('""', code)):
        if token in ("(", "[", "{"):
            levels.append(token)
        elif token in (")", "]", "}") and len(levels) > 1:
            levels[-2:] = [levels[-2] + levels[-1][0] + token]
        else:
            levels[-1] += token
    return "".join(levels)


def value_steps(code: str) -> Steps:
    """Empty unless all of it is one chain. A literal such as `Cart{…}` counts as a call."""
    flat = flattened(code).replace("{}", CALL).strip().rstrip("?!")
    is_awaited = flat.startswith("await ") and flat.endswith(CALL)
    flat = re.sub(r"<[\w\s,.]*>(?=\()", "", _LEAD.sub("", flat, count=1))
    steps = tuple(_STEP.findall(flat)) if _CHAIN.fullmatch(flat) else ()
    return (*steps[:-1], AWAITED_CALL) if steps and is_awaited else steps


def type_steps(code: str, family: str, *, is_awaited: bool = False) -> Steps:
    """The name of the one type that a value declared so has; or empty."""
    code = found[1] if (found := _FIRST_RESULT.match(code)) and "=>" not in code else code
    code = _NOTHING.sub(
        "", _QUALIFIER.sub("", re.sub(r"'\w+ ", "", code.replace("::", ".")))
    ).strip()
    if is_awaited and (promised := re.fullmatch(r"Promise<(.*)>", code)):
        code = promised[1].strip()
    while wrapped := re.fullmatch(_WRAPPERS.get(family, "(?!)"), code):
        code = wrapped[1].strip()
    generic = _INDEXED if family in ("python", "go") else _GENERIC
    named = None if "|" in code else generic.fullmatch(code)
    return tuple(WORD.findall(named[1])) if named else ()


def steps_before(code: str) -> Steps:
    """The chain that the code ends in."""
    flat = flattened(code[-_LONGEST:]).rstrip()
    last = next(reversed([*_CHAIN.finditer(flat)]), None)
    if (
        not last
        or last.end() < len(flat)
        or re.search(r"(?:\.|->|::)\s*\Z|\w\Z", flat[: last.start()])
    ):
        return ()
    return tuple(_STEP.findall(last[0]))


def receiver(before: str) -> Steps | None:
    """What stands before the dot that the text ends in. None if it ends in no dot."""
    dot = re.search(r"(?:[?!]?(?<!\.)\.|->|::)\Z", before[-3:])
    return steps_before(before[: -len(dot[0])]) if dot else None


def callee(before: str) -> Steps:
    """What the innermost open bracket calls or builds."""
    flat = flattened(before[-_LONGEST:])
    opened = [*re.finditer(r"\((?!\))|(?<=\w)\{(?!\})", flat)]
    return steps_before(flat[: opened[-1].start()]) if opened else ()
