"""What is offered: nothing left open, all that is waited for, and something when asked."""

import pytest

from foretype_inference.prompt.pieces import may_start
from foretype_lsp.completion.completer import Completer
from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.settings import Settings
from support.cases import Model, check, complete

IN_GO = "package a\n\nfunc f() error {{\n\t{}\n}}\n"
COUNT = "func Count() int {\n\treturn len(notes)\n}"
DESCRIBED = "package a\n\n// Count returns the number of notes.\n▮"


@pytest.mark.parametrize("threshold", ["auto", 0.4])
@pytest.mark.parametrize(
    ("path", "marked", "answer", "expected"),
    [
        ("a.go", IN_GO.format("r▮"), "eturn len(s.notes¿)\n", "eturn len"),
        ("a.go", IN_GO.format("c▮"), 'ase "low¿est":\n', ""),
        ("a.go", IN_GO.format("if ▮"), "err != nil {\n\t\t¿return err\n\t}\n", "err != nil"),
        ("a.go", IN_GO.format("if ▮\n\t}"), "err != nil {\n\t\t¿return err\n", "err != nil {"),
        ("a.py", "a = ▮", "make_list(\n    ¿1,\n)\n", "make_list"),
        ("a.py", "a = ▮\n    1,\n)\n", "make_list(\n    ¿1,\n)\n", "make_list("),
        ("a.py", "a = ▮", 'template + """one\n¿two"""\n', "template"),
        ("a.py", "a = ▮", "first(b)[0] + second(¿c)\n", "first(b)[0] + second"),
        ("a.py", "a = f(b, ▮", "other_name, ¿c)\n", ""),
        ("a.py", "a = f(b, ▮", "other_name) + ¿c\n", "other_name)"),
        ("a.py", 'a = "one ▮', 'two and three¿ more"\n', ""),
        ("a.py", "a = ▮", "total  # it's (about¿ all)\n", "total  # it's (about"),
        ("a.tsx", "<input onChange={▮} />", "(e) => setQuery(¿e.target.value)} />\n", ""),
        ("a.tsx", "<input onChange={▮} />", "(e) => setQuery¿(e.target.value)} />\n", ""),
        ("a.ts", "const a = ▮", "useState<string¿[]>([]);\n", "useState"),
        ("a.tsx", "const a = (\n  ▮\n);", '<div className="x"¿ id="y" />\n', ""),
        ("a.tsx", "<p>\n  ▮\n</p>", "You don't have notes.\n", "You don't have notes."),
        ("a.yml", "about: ▮", "the user's name\n", "the user's name"),
        ("a.py", "a = ▮", "template + f'one¿ two'\n", "template"),
        ("a.ts", "send(▮)", "request.body, ¿done)\n", "request.body"),
    ],
)
async def test_a_part_leaves_nothing_open(path, marked, answer, expected, threshold):
    await check(marked, answer, expected, path=path, settings=Settings(threshold=threshold))


@pytest.mark.parametrize("ending", ["end", "limit"])
async def test_nor_does_an_answer_by_hand_that_stops_short(ending):
    options = {"path": "a.go", "invoked": True, "ending": ending}
    await check(IN_GO.format("if ▮"), "err != nil {\n", "err != nil", **options)


@pytest.mark.parametrize(
    ("path", "marked", "body"),
    [
        ("a.py", "def f(a):\n    ▮", "¿b = a + 1\n    return b"),
        ("a.py", 'def f(a):\n    """Add one."""\n    ▮\n\n\nx = 1\n', "return ¿a + 1"),
        ("a.go", IN_GO.format("▮"), "¿g()\n\treturn nil"),
        (
            "a.go",
            IN_GO.format("▮"),
            "switch ¿a {\n\tcase 1:\n\t\tg()\n\tdefault:\n\t}\n\treturn nil",
        ),
        ("a.go", DESCRIBED, COUNT.replace("len", "¿len")),
        ("a.go", DESCRIBED.replace("▮", "func ▮\n\nvar a = 1\n"), "¿" + COUNT[5:]),
        ("a.py", "# Add one to a number.\n▮", "def ¿add_one(a):\n    return a + 1"),
        ("a.ts", "/** Add one. */\n▮\n", "const ¿next = (a) => {\n  return a + 1;\n};"),
    ],
)
async def test_a_body_or_function_that_is_waited_for_has_a_lower_bar(path, marked, body):
    await check(marked, body + "\n", body.replace("¿", ""), path=path)
    by_number = Settings(threshold=0.4)
    shown = await complete(marked, Model(["¿" + body.replace("¿", "")]), settings=by_number)
    assert not shown.text


async def test_a_numeric_threshold_leaves_the_model_free():
    model = Model(["// More.\n"])
    await complete(DESCRIBED, model, path="a.go", settings=Settings(threshold=0.4))
    assert model.requests[0].avoid is None


@pytest.mark.parametrize(
    ("marked", "answer"),
    [
        ("# Add them up.\n▮", "¿total = sum(parts)\n"),
        ("# Add them up.\n▮", "¿for part in parts():\n    add(part)\n"),
        ("# Add one.\n▮\ndef f():\n    pass\n", "¿def g():\n    pass\n"),
        ("def f(a):\n    ▮\n    return a\n", "¿a += 1\n"),
        ("a = {\n    ▮\n}\n", "¿1: 2,\n"),
    ],
)
async def test_nothing_else_has(marked, answer):
    await check(marked, answer, "")


@pytest.mark.parametrize(
    ("path", "marked", "answer"),
    [
        ("a.ts", "const a = {\n  ▮\n};\n", "¿name: 1,\n"),
        ("a.ts", "import {\n  ▮\n} from 'a';\n", "¿name,\n"),
        ("a.go", IN_GO.format("a := T{\n\t\t▮\n\t}"), "¿Name: 1,\n"),
        ("a.go", IN_GO.format("▮"), "¿if ready {\n\t\tg()\n"),
        ("a.java", "// Say so.\n▮", "¿info(a, b);\n"),
        ("a.css", "a {\n  ▮\n}\n", "¿color: red;\n"),
    ],
)
async def test_nor_has_a_value_a_call_or_a_stub(path, marked, answer):
    await check(marked, answer, "", path=path)


@pytest.mark.parametrize("first", [[], ["// More words.\n"], ["\n"]])
async def test_where_code_is_waited_for_the_model_must_start_with_code(first):
    assert (await complete(DESCRIBED, Reluctant(first, [COUNT]), path="a.go")).text == COUNT


async def test_a_body_that_is_guesswork_is_not_read_to_its_end():
    suggestion = await complete("def f():\n    ▮", Model([f"¿{n}" for n in "abcdefghij"]))
    assert not suggestion.text
    assert suggestion.output_tokens < 5


class Reluctant(Model):
    """Says `pieces`, unless it is told to avoid that."""

    def __init__(self, pieces, otherwise):
        super().__init__(pieces)
        self._otherwise = otherwise

    def generate(self, request):
        if not may_start(request, "".join(self.pieces).encode()):
            self.pieces = self._otherwise
        return super().generate(request)


@pytest.mark.parametrize(
    ("marked", "first", "second", "expected"),
    [
        ("package a\n\n▮", [], [COUNT], COUNT),
        ("package a\n\nfunc TestLookup(▮)\n", [") {\n"], ["t *testing.T) {\n"], "t *testing.T"),
        ("package a\n\n▮\nvar b = 2\n", ["var b = 2\n"], ["const a = 1\n"], "const a = 1"),
    ],
)
async def test_by_hand_the_model_may_not_just_end(marked, first, second, expected):
    assert not (await complete(marked, Reluctant(first, second), path="a.go")).text
    by_hand = await complete(marked, Reluctant(first, second), path="a.go", invoked=True)
    assert by_hand.text == expected


async def test_a_second_try_keeps_what_the_model_was_sure_of():
    class Forking(Model):
        def generate(self, request):
            if request.prefix.endswith("self.") and request.avoid == ("b",):
                self.pieces = ["a = 1\n"]
            return super().generate(request)

    model = Forking(["lf", ".", "¿b", " = 2\n"])
    assert (await complete("se▮\nself.b = 2\n", model, invoked=True)).text == "lf.a = 1"


@pytest.mark.parametrize(
    ("marked", "answer", "expected"),
    [
        ("a = 1▮", "\nb = 2\nc = 3\n", "\nb = 2"),
        ("import a\n▮", "\n\ndef f():\n    pass\n\nb = 1\n", "\n\ndef f():\n    pass"),
        ("def f():\n    a = 1▮\n", " \r\n    return a\r\n", "\n    return a"),
    ],
)
async def test_by_hand_an_answer_may_start_with_a_line_break(marked, answer, expected):
    await check(marked, answer, expected, invoked=True)
    await check(marked, answer, "")


@pytest.mark.parametrize(("path", "marked"), [("a.py", 'def f():\n    """A▮'), ("a.c", "/* A▮")])
async def test_an_unclosed_docstring_or_comment_is_decoded_for_one_line(path, marked):
    model = Model(["dd", ".", *(f"\n    Line {number}." for number in range(99))], "limit")
    suggestion = await complete(marked, model, path=path, invoked=True)
    assert (suggestion.text, suggestion.output_tokens) == ("dd.", 3)


@pytest.mark.parametrize(
    ("first", "then"),
    [
        ("a = 1\n▮b = 2\n", "a = 1\n▮\nb = 2\n"),
        ("if a:\n    ▮b\n", "if a:\n    ▮\n    b\n"),
        ("a = [1\n    ,▮\n]\n", "a = [1\n    ▮\n    ,\n]\n"),
        ("a = [\n    1,\n]▮\n", "a = [\n    1,\n▮\n]\n"),
    ],
)
async def test_a_line_opened_above_leaves_the_suffix_as_the_document_has_it(first, then):
    model = Model(["c"])
    completer = Completer(model, Settings())
    for marked in first, then:
        await completer.complete(Cursor(marked.replace("▮", ""), marked.index("▮"), invoked=True))
    assert model.requests[-1].suffix == then.partition("▮")[2]
