"""Only names that exist are suggested, where that is known for certain."""

import math
import re
from dataclasses import replace

import pytest

from foretype_inference.api import Finished, Piece, Started
from foretype_instruments.evaluation.ablation import steps_without
from foretype_lsp.completion.completer import Completer
from foretype_lsp.settings import Settings
from support.cases import Model

FILES = {
    "shop/__init__.py": "",
    "shop/pricing.py": "RATE = 2\n\ndef gross_price(net):\n    return net\n",
    "shop/orders.py": (
        "class Base:\n    def save(self):\n        pass\n\n"
        "class Order(Base):\n    def __init__(self, buyer: 'Buyer'):\n"
        "        self.customer_email = ''\n        self.buyer = buyer\n\n"
        "class Buyer:\n    nickname: str\n\n"
        "class Loose:\n    def __getattr__(self, name):\n        pass\n\n"
        "class Heir(unknown.Thing):\n    pass\n\n"
        "def load() -> Order | None:\n    pass\n"
    ),
    "api.ts": (
        "export interface Row { id: number; title: string }\n"
        "export interface Bag { [key: string]: number }\n"
        "export async function loadRows(): Promise<Row> {}\nfunction hidden() {}\n"
    ),
    "more.ts": "declare module './api' {\n  interface Row { extra: number }\n}\n",
    "go.mod": "module shop\n",
    "errors.go": 'package shop\n\nvar ErrNoSuchNote = errors.New("none")\n',
    "store.go": "package shop\n\ntype Store struct {\n\tbase\n}\n\ntype base struct{ notes int }\n",
    "count.go": "package shop\n\nfunc (s *Store) Count() int { return 0 }\n",
    "tax/tax.go": "package tax\n\nfunc Levy() {}\n\nfunc hidden() {}\n",
    "Cargo.toml": "",
    "src/tax.rs": "pub fn levy() {}\n",
    "Tax.java": "class Tax {\n  int levy() { return 0; }\n}\n",
}
ORDERS = "from shop.orders import *\n\n"
MAIL = ORDERS + "def mail(order: Order):\n    "
ROWS = "import { Row, Bag, loadRows } from './api';\n\n"
GO = 'package shop\n\nimport "shop/tax"\n\nfunc f(s *Store) error {\n\t'


class Steerable(Model):
    """Given names, it takes the first of them in the alphabet and ends the line."""

    async def generate(self, request):
        if not request.names:
            async for event in super().generate(request):
                yield event
            return
        self.requests.append(request)
        yield Started(0, 0)
        yield Piece(min(request.names), -0.001)
        yield Finished("end")


async def suggest(tree, path, marked, model, **cursor):
    tree.write(FILES)
    tree.index()
    with tree.project() as project:
        completer = Completer(model, Settings(deadline=0), project)
        return await completer.complete(replace(tree.cursor(marked, path), **cursor))


def tokens(answer):
    return re.findall(r"\W?\w{1,4}|\W", answer)


@pytest.mark.parametrize(
    ("path", "marked", "answer", "shown"),
    [
        ("a.py", MAIL + "return order.cu▮", "stomer.email", "stomer_email"),
        ("a.py", MAIL + "return ▮", "order.buyer.name", "order.buyer.nickname"),
        ("a.py", ORDERS + "def f():\n    it = load()\n    it.s▮", "tore()", "ave"),
        ("a.py", ORDERS + "it = Order(None)\n" + "n = 1\n" * 9000 + "it.s▮", "tore()", "ave"),
        ("a.py", "from shop.pricing import ▮", "net_price", "RATE"),
        ("a.py", "from shop.pricing import (\n    RATE,\n    g▮\n)", "et_price", "ross_price"),
        ("a.py", "import shop.p▮", "rices", "ricing"),
        ("a.py", "import shop.pricing as p\nx = p.g▮", "et(1)", "ross_price"),
        ("a.ts", ROWS + "function f(row: Row) {\n  return row.t▮\n}", "ext;", "itle"),
        ("a.ts", ROWS + "const row = await loadRows();\nconst x = row?.t▮", "ext;", "itle"),
        ("a.ts", "import { l▮ } from './api';", "ist", "oadRows"),
        ("a.ts", "import { ▮ } from './api';", "hidden", "Bag"),
        ("a.go", GO + "return Err▮\n}\n", "NotFound", "NoSuchNote"),
        ("a.go", GO + "n := s.C▮\n}\n", "apacity()", "ount"),
        ("a.go", GO + "n := s.n▮\n}\n", "umber", "otes"),
        ("a.go", GO + "f := tax.▮\n}\n", "Rate", "Levy"),
        ("src/a.rs", "use crate::tax::l▮;", "ower", "evy"),
        ("A.java", "class A {\n  int f(Tax t) {\n    return (t.l▮);\n  }\n}", "ow()", "evy"),
    ],
    ids=lambda value: value[-24:],
)
async def test_a_name_that_does_not_exist_gives_way_to_one_that_does(
    tree, path, marked, answer, shown
):
    model = Steerable(tokens(answer))
    assert (await suggest(tree, path, marked, model, invoked=True)).text == shown
    assert len(model.requests) == 2


@pytest.mark.parametrize(
    ("path", "marked", "answer"),
    [
        ("a.py", MAIL + "return order.▮", "buyer.nickname.anything"),
        ("a.py", MAIL + "return order.▮", "__class__"),
        ("a.py", MAIL + "order.▮", "fresh = 1"),
        ("a.py", MAIL + "order.fresh▮", "(1)"),
        ("a.py", MAIL + "print(▮", '"order.txt")'),
        ("a.py", MAIL + "# see ▮", "order.txt"),
        ("a.py", MAIL + "return ▮", "[order.other for order in rest]"),
        ("a.py", MAIL + "order = other()\n    return order.▮", "other"),
        ("a.py", MAIL + "if isinstance(order, Rush):\n        return order.▮", "speed"),
        ("a.py", ORDERS + "x = Loose().▮", "anything"),
        ("a.py", ORDERS + "x = Heir().▮", "anything"),
        ("a.py", "class Mixin:\n    def f(self):\n        return self.▮", "of_an_heir"),
        ("a.py", "from elsewhere import ▮", "anything"),
        ("a.ts", ROWS + "function f(bag: Bag) {\n  return bag.▮\n}", "anything;"),
        ("a.ts", ROWS + "function f(row: Row) {\n  return ▮\n}", "all.map((row) => row.x);"),
        ("a.ts", ROWS + "function f(rows: Row[]) {\n  return rows.▮\n}", "length;"),
        ("a.go", GO + "for _, s := range all {\n\t\ts.▮\n\t}\n}\n", "Other()"),
        ("a.go", GO + "▮\n}\n", "fresh := len(s.notes)"),
        ("a.go", GO + "select {\n\tcase ▮\n\t\tf(s)\n\t}\n}\n", "Msg := <-ch:"),
        ("a.go", GO + "var a, b = Store{}, g()\n\tb.▮\n}\n", "Other()"),
        ("a.py", ORDERS + "make = Order(None)\nit = make()\nit.▮", "query()"),
        ("a.py", MAIL + "order.extra = 1\n    return order.▮", "extra"),
        ("shop/tasks/celery.py", "from celery import ▮", "Celery"),
        ("a.ts", ROWS + "loadRows().▮", "then(show);"),
        ("a.ts", ROWS + "function f(it: Row['title']) {\n  return it.▮\n}", "trim();"),
        ("a.ts", "type Id = string;\nfunction f(it: Id) {\n  return it.▮\n}", "trim();"),
        ("a.ts", "enum Hue { Red }\nfunction f(it: Hue) {\n  return it.▮\n}", "toFixed();"),
        ("a.ts", ROWS + "function f(it: Row) {\n  return it.▮\n}", "extra;"),
        ("a.ts", "import { loadRows, ▮ } from './api';", "type Row"),
        ("src/lib.rs", "mod tax;\nfn f() {\n    all.map(▮);\n}", "|tax| tax.round()"),
        ("A.java", "class A {\n  void f(Optional<Tax> t) {\n    t.▮\n  }\n}", "get();"),
        ("A.java", "class A {\n  Tax t;\n  void f() {\n    g(▮);\n  }\n}", "t -> t.other()"),
        ("a.go", GO + "return ▮\n}\n", "fmt.Errorf(ErrNoSuchNote)"),
    ],
    ids=lambda value: value[-24:],
)
async def test_elsewhere_the_model_is_free(tree, path, marked, answer):
    model = Steerable(tokens(answer))
    assert (await suggest(tree, path, marked, model, invoked=True)).text == answer
    assert len(model.requests) == 1


async def test_a_large_open_file_keeps_its_fields(tree):
    tree.write(FILES)
    with tree.project({"store.go": FILES["store.go"] + "\nvar a = 1\n" * 3000}) as project:
        cursor = replace(tree.cursor(GO + "n := s.▮\n}\n", "a.go"), invoked=True)
        completer = Completer(Steerable(["notes"]), Settings(), project)
        assert (await completer.complete(cursor)).text == "notes"


async def test_the_name_of_an_ignored_file_exists_and_is_not_told(tree):
    tree.write({".gitignore": "merger.py", "shop/merger.py": ""})
    model = Steerable(["nothing"])
    await suggest(tree, "a.py", "from shop import ▮", model, invoked=True)
    assert sorted(model.requests[1].names) == ["orders", "pricing"]
    assert (await suggest(tree, "a.py", "from shop import ▮", Steerable(["merger"]))).text


class Server(Model):
    async def generate(self, request):
        if request.names:
            yield Started(0, 0)
            yield Finished("limit")
        else:
            async for event in super().generate(request):
                yield event


async def test_a_backend_that_cannot_be_steered_is_filtered(tree):
    silent = await suggest(tree, "a.py", MAIL + "return order.cu▮", Server(tokens("stomer.email")))
    assert not silent.text
    assert "customer, which does not exist" in silent.reason
    model = Server(tokens("order.save()\n    order.send()\n"))
    assert (await suggest(tree, "a.py", MAIL + "▮", model, invoked=True)).text == "order.save()"


async def test_a_name_that_was_just_saved_exists(tree):
    tree.write(FILES)
    with tree.project() as project:
        cursor = replace(tree.cursor("from shop.pricing import ▮", "a.py"), invoked=True)
        completer = Completer(Server(["TOLL"]), Settings(), project)
        assert not (await completer.complete(cursor)).text
        tree.write({"shop/pricing.py": "TOLL = 1\n"})
        assert (await completer.complete(cursor)).text == "TOLL"


@pytest.mark.parametrize(("name", "is_shown"), [("nickname", True), ("nicknack", False)])
async def test_a_name_that_exists_nowhere_lowers_confidence(tree, name, is_shown):
    class Unsure(Model):
        async def generate(self, request):
            yield Piece(name, math.log(0.85))
            yield Finished("end")

    suggestion = await suggest(tree, "a.py", "def f(it):\n    return it.▮", Unsure([]))
    assert bool(suggestion.text) == is_shown


async def test_real_weights_are_steered_to_a_real_name(tree, granite):
    from foretype_inference.backends.in_process import InProcessBackend

    settings = Settings(model=str(granite), weights="int8", threads=2, token_budget=256)
    backend = InProcessBackend(settings.model_options(), lambda state: None)
    tree.write({"tax.py": "def vat_of(net):\n    pass\n\ndef grand_total(items):\n    pass\n"})
    cursor = tree.cursor("import tax\n\ndef pay(items):\n    total = tax.▮")
    sources = frozenset({"imports", "repository"})  # so that the prompt does not tell
    try:
        with tree.project() as project:
            free, held = [
                await Completer(backend, settings, project, steps_without(without)).complete(
                    replace(cursor, invoked=True)
                )
                for without in (sources | {"names"}, sources)
            ]
    finally:
        await backend.close()
    assert not re.match("vat_of|grand_total", free.text)
    assert re.match(r"(vat_of|grand_total)\(", held.text)
