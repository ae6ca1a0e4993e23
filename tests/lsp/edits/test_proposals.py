"""A case is a file, the edits that are typed in it, and the file once every offer is taken."""

import ast
import inspect
import random
import re
import textwrap

import pytest

from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.edits.propose import propose
from foretype_lsp.history import History


class Document:
    def __init__(self, path, text):
        self.path, self.text, self.offset, self.history = path, text, 0, History()

    def replace(self, start, end, written):
        self.history.record("", self.text, start, end, written)
        self.text, self.offset = self.text[:start] + written + self.text[end:], start + len(written)

    def type(self, marked, new):
        """Over what the marks enclose, key by key, with a slip."""
        before, old, after = marked.split("¦")
        start = self.text.index(before + old + after) + len(before)
        for end in range(start + len(old), start, -1):
            self.replace(end - 1, end, "")
        self.offset = start
        for key in new[:1] + "#\b" + new[1:]:
            self.replace(self.offset - (key == "\b"), self.offset, key.strip("\b"))

    def offer(self):
        return propose(Cursor(self.text, self.offset, self.path), self.history.edits(""))

    def take_all(self):
        for _ in range(40):
            if not (offer := self.offer()):
                return self.text
            self.replace(offer.start, offer.end, offer.text)
        raise AssertionError(self.text)


def case(name, path, text, *edits):
    """In the text, «old→new» is what the edits and the offers change between them."""
    sides = (re.sub(r"«([^→]*)→([^»]*)»", rf"\{n}", text) for n in (1, 2))
    return pytest.param(path, next(sides), edits, next(sides), id=name)


CASES = [
    case(
        "a local, and not its namesakes",
        "a.py",
        "def f(xs):\n    «total→amount» = 0\n    for x in xs:\n        «total→amount» += x.total\n"
        "    subtotal = g(total=«total→amount»)  # the total\n"
        '    print("total", f"{«total→amount»}")\n    return «total→amount» + «total→amount»\n\n\n'
        "def h(total):\n    return total\n",
        ("¦total¦ = 0", "amount"),
    ),
    case(
        "a function, above and below, but not where it is hidden",
        "a.py",
        "def a():\n    return «load→fetch»()\n\n\ndef «load→fetch»():\n    pass\n\n\n"
        "def b(load):\n    return load\n\n\nx = «load→fetch»(), json.load, preload\n",
        ("def ¦load¦", "fetch"),
    ),
    case(
        "other letter cases",
        "a.ts",
        "const «userName→loginId» = read();\nshow(«userName→loginId», userNames);\n"
        "const «USER_NAME→LOGIN_ID» = 1;\ntype «UserName→LoginId» = string;\n"
        "let a: «UserName→LoginId» = «user_name→login_id»(«USER_NAME→LOGIN_ID»);\n",
        ("const ¦userName¦", "loginId"),
    ),
    case(
        "a parameter, and the callers that name it",
        "a.py",
        "def f(«n→count»):\n    return «n→count»\n\n\nf(«n→count»=1)\ng(n=n)\n",
        ("f(¦n¦)", "count"),
    ),
    case(
        "a field",
        "a.go",
        "package a\n\ntype S struct {\n\t«n→count» int\n}\n\n"
        "func (s *S) f(n int) int {\n\ts.«n→count» += n\n\treturn s.«n→count»\n}\n",
        ("\t¦n¦ int\n", "count"),
    ),
    case(
        "an attribute",
        "a.py",
        "class A:\n    def __init__(self, n):\n        self.«n→size» = n\n\n"
        "    def f(self):\n        return self.«n→size»\n",
        ("self.¦n¦ =", "size"),
    ),
    case(
        "a Rust local",
        "a.rs",
        "fn f() -> u8 {\n    let «n→size» = 1;\n    «n→size» + g(«n→size»)\n}\n"
        "\nfn g(n: u8) -> u8 {\n    n\n}\n",
        ("let ¦n¦", "size"),
    ),
    case(
        "a new parameter",
        "a.py",
        "class A:\n    def send(self, to«→, body: str»):\n        pass\n\n\n"
        'a.send("ann, bo"«→, body»)\na.send(to=g(1, 2)«→, body=body»)\na.send(*all)\nresend(1)\n',
        ("self, to¦¦)", ", body: str"),
    ),
    case(
        "a new parameter with a default needs nothing",
        "a.py",
        "def f(a«→, b=1»):\n    pass\n\n\nf(1)\nf(2)\n",
        ("(a¦¦)", ", b=1"),
    ),
    case(
        "a new first parameter",
        "a.go",
        "package a\n\nfunc load(«→ctx context.Context, »id int) {}\n\n"
        "func f() {\n\tload(«→ctx, »1)\n\tload(«→ctx, »g(2))\n}\n",
        ("load(¦¦id", "ctx context.Context, "),
    ),
    case(
        "a removed parameter",
        "a.ts",
        "function f(a: Map<string, number>«, b: number→») {\n}\n"
        "f(m«, 2→»);\nf(\n  m«,\n  g(1, 2)→»,\n);\n",
        ("number>¦, b: number¦", ""),
    ),
    case(
        "a Java method",
        "A.java",
        "class A {\n  int f(int a«→, String name») {\n    return 0;\n  }\n\n"
        "  void g() {\n    f(1«→, name»);\n  }\n}\n",
        ("int a¦¦)", ", String name"),
    ),
    case(
        "an argument that was added twice",
        "a.py",
        "get(a«→, timeout=5»)\nx = 1\nget(b.c«→, timeout=5»)\nget(d(1)«→, timeout=5»)\n",
        ("get(a¦¦)", ", timeout=5"),
        ("b.c¦¦)", ", timeout=5"),
    ),
    case(
        "a changed call",
        "a.js",
        "«console.log→logger.info»(a);\nf();\n«console.log→logger.info»(b, c);\n"
        "«console.log→logger.info»(d);\n",
        ("¦console.log¦(a", "logger.info"),
        ("¦console.log¦(b", "logger.info"),
    ),
    case(
        "a changed type",
        "a.go",
        "package a\n\ntype P struct {\n\tX «int32→int64»\n\tY «int32→int64»\n"
        "\tZ «int32→int64»\n}\n",
        ("X ¦int32¦", "int64"),
        ("Y ¦int32¦", "int64"),
    ),
    case(
        "a changed literal",
        "a.py",
        "".join(f'{it} = get("«v1→v2»/{it}")\n' for it in ("users", "orders", "items")),
        ('"¦v1¦/users', "v2"),
        ('"¦v1¦/orders', "v2"),
    ),
    case(
        "parallel lines",
        "a.py",
        "".join(f"self.{it} = «→float(»{it}«→)»\n" for it in ("width", "height", "depth")),
        ("= ¦width¦", "float(width)"),
        ("= ¦height¦", "float(height)"),
    ),
    case(
        "one change of a use is no rename",
        "a.py",
        "a = b = 1\nf(«a→b»)\n\ng = [a]\n",
        ("f(¦a¦", "b"),
    ),
    case(
        "a name whose other cases are not the file's",
        "a.py",
        "import os\n«path→target» = Path(s)\nf(«path→target», os.path, path=1)\n",
        ("¦path¦ =", "target"),
    ),
    case(
        "a method, and not its namesakes",
        "a.py",
        "import os\nclass A:\n    def «get→find»(self):\n"
        "        return self.«get→find»(), self.d.get()\n"
        "class B:\n    def f(self, a: A):\n        return self.get(), os.get(), a.«get→find»()\n",
        ("def ¦get¦", "find"),
    ),
    case(
        "a second value", "a.py", "df = load()\n«df→clean» = df.dropna()\n", ("¦df¦ = df", "clean")
    ),
    case(
        "keys stay",
        "a.js",
        "const «name→title» = 1;\nf({ «name→name: title» }, { name: «name→title» });\n",
        ("const ¦name¦", "title"),
    ),
    case(
        "one loop of two",
        "a.js",
        "for (let «i→row» = 0; «i→row» < 3; «i→row»++) {\n  g(«i→row»);\n}\n"
        "for (let i = 0; i < 3; i++) {\n  h(i);\n}\n",
        ("let ¦i¦", "row"),
    ),
    case(
        "begun at the uses",
        "a.py",
        "«total→amount» = 0\nf(«total→amount»)\ng(«total→amount»)\n",
        ("f(¦total¦", "amount"),
        ("g(¦total¦", "amount"),
    ),
    case(
        "two names and a number on one line",
        "a.py",
        "def f(«a→low», «b→high», c=«0→1»):\n    return «a→low» + «b→high»\n",
        ("(¦a¦,", "low"),
        ("c=¦0¦", "1"),
        (" ¦b¦,", "high"),
    ),
    case(
        "past many namesakes",
        "a.py",
        "«data→rows» = 1\ndef f(data):\n" + "    g(data)  # data\n" * 30 + "h(«data→rows»)\n",
        ("¦data¦ = 1", "rows"),
    ),
    case(
        "a constructor",
        "a.py",
        "class A(B):\n    def __init__(self, a«→, b»):\n        super().__init__(a)\n"
        "\nA(1«→, b»)\nA(2«→, b»)\n",
        ("self, a¦¦)", ", b"),
    ),
    case(
        "a function with a library's name",
        "a.py",
        "def join(a«, b→»):\n    return os.path.join(a, 1)\n\njoin(1«, 2→»)\n",
        ("(a¦, b¦)", ""),
    ),
    case(
        "an arrow function",
        "a.ts",
        "const f = (a: number«→, done: () => void») => {\n};\nf(1«→, done»);\n",
        ("number¦¦)", ", done: () => void"),
    ),
    case(
        "a prototype is no call",
        "a.c",
        "int f(int n);\nint f(int n«→, int m») {\n}\nint g() {\n  f(1«→, m»);\n}\n",
        ("n¦¦) {", ", int m"),
    ),
    case(
        "no part of a number",
        "a.py",
        "f(«5→10»)\nf(«5→10»)\nf(0.5)\nf(5.5)\n",
        ("f(¦5¦)", "10"),
        ("f(¦5¦)", "10"),
    ),
    case("stars", "a.py", "# " + "*" * 60 + " - see(1)\n«a→b» = 1\n", ("¦a¦ =", "b")),
    case("no syntax error", "a.py", "«a→if» = 1\nf(a)\n", ("¦a¦ =", "if")),
]


@pytest.mark.parametrize(("path", "text", "edits", "expected"), CASES)
def test_taking_every_offer(path, text, edits, expected):
    document = Document(path, text)
    for edit in edits:
        document.type(*edit)
    assert document.take_all() == expected


def test_an_edit_is_never_offered_back():
    document = Document("a.py", "f(left)\nf(right)\nf(right)\nf(right)\n")
    document.type("f(¦left¦", "right")
    for _ in range(2):
        at = document.text.rindex("right")
        document.replace(at, at + 5, "left")
    document.offset = 0
    assert document.take_all().startswith("f(right)\n")


def test_a_name_in_code_that_was_just_typed_can_be_renamed_and_renamed_again():
    document = Document("a.py", "\n")
    document.type("¦¦\n", "def f():\n    total = 0\n    return total")
    for old, new in (("total", "amont"), ("amont", "amount")):
        document.type(f"¦{old}¦ =", new)
        assert document.take_all() == f"def f():\n    {new} = 0\n    return {new}\n"


def test_an_undo_teaches_nothing():
    document = Document("a.py", "total = 0\nf(total)\ng(total)\n")
    document.type("¦total¦ = 0", "amount")
    offer = document.offer()
    document.replace(offer.start, offer.end, offer.text)
    document.replace(offer.start, offer.start + 6, "total")
    assert not document.offer()
    document.replace(0, 6, "total")
    assert (document.offer(), document.history.patches) == (None, ())


@pytest.mark.filterwarnings("ignore:invalid escape")
def test_no_offer_breaks_a_file_that_parses():
    chance, offers = random.Random(0), 0
    source = inspect.getsource(textwrap)
    words = [it for it in re.finditer(r"\w+|[,()]", source) if "#" not in it[0]]
    for _ in range(300):
        document, word = Document("a.py", source), chance.choice(words)
        new = chance.choice(["", "other", "f(x)", "not x", "*x", ", x", "lambda: 0"])
        for found in [it for it in words if it[0] == word[0]][:2][::-1]:
            document.replace(found.start(), found.end(), new)
        try:
            ast.parse(document.text)
        except SyntaxError:
            continue
        if offer := document.offer():
            ast.parse(document.text[: offer.start] + offer.text + document.text[offer.end :])
            offers += 1
    assert offers > 10
