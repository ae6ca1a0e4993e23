"""Which lines are chosen, how many, and for how long."""

import asyncio
import random
from contextlib import aclosing, closing
from dataclasses import replace
from pathlib import Path

import pytest

from foretype_inference.api import SNIPPET_SHARE, ModelInfo, Snippet
from foretype_lsp.completion import planner
from foretype_lsp.completion.chain import ALL_STEPS
from foretype_lsp.completion.context import project as project_module
from foretype_lsp.completion.context.project import Project
from foretype_lsp.completion.cursor import Cursor, display_path
from foretype_lsp.completion.place import Place
from foretype_lsp.settings import Settings

INFO = ModelInfo("scripted", "plain", False, "cpu", "script", "int8", 1, 512)
LINE = "ledger.post_entry(account, cents)\n"
FOUND = Snippet("b.py", f"{LINE}\n")


def filler(lines):
    return "".join(f"value_{number} = {number}\n" for number in range(lines))


class Typist:
    """The snippets that the planner gives a key, and those that it prepares in idle time."""

    def __init__(self, tree, project):
        self.tree, self.project = tree, project
        self.planner = planner.Planner(project, Settings(), ALL_STEPS)

    async def key(self, marked, **changes):
        cursor = replace(self.tree.cursor(marked), **changes)
        return (await self.planner.request(cursor, Place.of(cursor), INFO)).snippets

    async def pause(self, marked):
        async with aclosing(self.planner.warm_ups(self.tree.cursor(marked), INFO)) as requests:
            return [request.snippets async for request in requests][-1]


@pytest.fixture
def typist(tree, monkeypatch):
    monkeypatch.setattr(planner, "PAUSE_SECONDS", 0.01)
    monkeypatch.setattr(planner, "AUTOMATIC_WAIT_SECONDS", 60)
    with tree.project() as project:
        yield Typist(tree, project)


@pytest.mark.parametrize("lines", [300, 50_000])
async def test_far_parts_of_the_same_file(tree, lines):
    assert LINE in await tree.context(f"{LINE}{filler(lines)}ledger.po▮")
    [snippet] = await tree.snippets(f"ledger.po▮\n{filler(300)}{LINE}{filler(lines)}")
    assert snippet == Snippet("main.py", f"value_299 = 299\n{LINE}value_0 = 0\n\n")


async def test_what_the_prompt_shows_anyway_is_left_out(tree):
    assert await tree.snippets(f"{LINE}ledger.po▮", opened={"b.py": LINE}) == ()


async def test_the_line_that_goes_on_as_the_cursors_does_comes_first(tree):
    opened = {"a.py": "print(ledger.poll)\n", "b.py": LINE, "c.py": filler(9)}
    snippets = await tree.snippets("ledger.po▮", opened=opened)
    assert [snippet.path for snippet in snippets] == ["b.py", "a.py"]


@pytest.mark.parametrize("source", ["same-file", "open-files", "imports", "repository"])
async def test_each_source_brings_its_own_lines(tree, source):
    tree.write({"imports.py": "def ledger(book):\n", "repository.py": "ledger(far_book)\n"})
    tree.index()
    text = f"from imports import ledger\nledger(own_book)\n{filler(300)}ledger(▮"
    opened = {"open-files.py": "ledger(open_book)\n"}
    snippets = await tree.snippets(text, "same-file.py", opened=opened, sources=[source])
    assert {Path(it.path).stem for it in snippets} - {"imports"} == {source} - {"imports"}
    assert snippets


async def test_typing_keeps_the_choice_and_a_pause_or_a_jump_makes_a_new_one(typist):
    typist.project.opened(None, "b.py", f"{LINE}\n\n")
    typist.project.opened(None, "c.py", "mailer.send_receipt(customer)\n")
    typing, below = "ledger.post_entry(a, b)\nmailer.se", f"\n{filler(300)}"
    [kept] = {await typist.key(f"{typing[:n]}▮{below}") for n in range(7, len(typing) + 1)}
    assert kept[0] == FOUND
    better = await typist.pause(f"{typing}▮{below}")
    assert "c.py" in [snippet.path for snippet in better]
    assert await typist.key(f"{typing}n▮{below}") == better
    assert (await typist.key(f"{below}ledger.po▮"))[0].path == "b.py"


async def test_small_steps_renew_the_snippets_and_none_repeats_the_prefix(typist):
    lines = [f"ledger.post_entry(account_{n}, cents_{n})" for n in range(120)]
    seen = set()
    for row in range(120):
        marked = "\n".join([*lines[:row], lines[row] + "▮", *lines[row + 1 :]])
        seen.add(snippets := await typist.key(marked))
        lent = {line for it in snippets for line in it.text.split("\n")}
        assert lent.isdisjoint(lines[max(0, row - 10) : row + 1])
    assert 10 < len(seen) < 100


@pytest.mark.parametrize("by", ["pause", "hand"])
async def test_a_new_import_renews_the_snippets(tree, typist, by):
    tree.write({"shop.py": "class Order:\n    customer_email: str\n"})
    use = "def mail(order: Order):\n    return order.cu▮"
    assert await typist.key(use) == ()
    marked = f"from shop import Order\n{use}"
    [snippet] = await (typist.pause(marked) if by == "pause" else typist.key(marked, invoked=True))
    assert "customer_email" in snippet.text


async def test_a_deleted_line_is_gone_at_the_next_key(typist):
    assert await typist.key(f"ledger.po▮\n{filler(3000)}{LINE}")
    assert LINE not in str(await typist.key(f"ledger.po▮\n{filler(3000)}"))


@pytest.mark.parametrize("fate", ["closed unsaved", "reopened", "deleted", "ignored", "secret"])
async def test_an_imported_file_lends_only_what_is_there_and_allowed(tree, typist, fate):
    project, file, marked = typist.project, tree.root / "tax.py", "from tax import levy\nlevy(▮"
    is_open = fate in ("closed unsaved", "reopened")
    tree.write({"tax.py": "def levy(saved):\n" if is_open else "def levy(old):\n"})
    if is_open:
        project.opened(file, "tax.py", "def levy(old):\n")
    assert "levy(old)" in str(await typist.key(marked))
    {
        "closed unsaved": lambda: project.buffers.remove(file),
        "reopened": lambda: project.opened(file, "tax.py", "def levy(saved):\n"),
        "deleted": file.unlink,
        "ignored": lambda: tree.write({".gitignore": "tax.py"}),
        "secret": lambda: project.gate.know(("tax.py",)),
    }[fate]()
    await project.check_disk()
    texts = [it.text for it in await typist.key(marked)]
    assert texts == ["def levy(saved):\n\n"] * is_open


async def test_a_key_does_not_wait_long_for_snippets_and_idle_time_brings_them(typist, monkeypatch):
    monkeypatch.setattr(planner, "AUTOMATIC_WAIT_SECONDS", 0.01)
    select, go = typist.project.select, asyncio.Event()

    async def slow(*arguments):
        await go.wait()
        return await select(*arguments)

    monkeypatch.setattr(typist.project, "select", slow)
    typist.project.opened(None, "b.py", LINE)
    assert await typist.key("ledger.po▮") == ()
    go.set()
    assert await typist.pause("ledger.po▮") == (FOUND,)


async def test_two_folders_may_hold_the_same_path(tmp_path):
    roots = [tmp_path / "a" / "app", tmp_path / "b" / "app", tmp_path / "web"]
    files = [root / "util.py" for root in roots]
    paths = [display_path(file, roots) for file in files]
    assert paths == ["app-1/util.py", "app-2/util.py", "web/util.py"]
    with closing(Project(roots)) as project:
        for file, path, text in zip(files, paths, ("", LINE, "ledger.poll(now)\n"), strict=True):
            project.opened(file, path, text)
        cursor = Cursor("ledger.po", 9, paths[0], files[0])
        found = await project.select(cursor, list(ALL_STEPS.sources), 512)
    assert {it.path for it in found.snippets} == {*paths[1:]}


async def test_a_fault_costs_only_the_snippets_and_logs_no_code(tree, monkeypatch, caplog):
    monkeypatch.setattr(project_module, "select", lambda inquiry, *_: {}[inquiry.typed])
    assert await tree.snippets("canary.po▮") == ()
    assert "KeyError" in caplog.text
    assert "canary" not in caplog.text


async def test_in_real_code_snippets_are_whole_lines_once_each_within_their_share(tree):
    chance = random.Random(0)
    folder = Path(project_module.__file__).parent
    files = {file.name: file.read_text(encoding="utf-8") for file in sorted(folder.glob("*.py"))}
    total = 0
    for _ in range(20):
        name, budget = chance.choice(list(files)), chance.choice([16, 128, 512, 4096])
        cut = chance.randrange(len(files[name]))
        marked = f"{files[name][:cut]}▮{files[name][cut:]}"
        snippets = await tree.snippets(marked, name, opened=files, budget=budget)
        lines = [(it.path, line) for it in snippets for line in it.text.splitlines() if line]
        assert all(lines.count(it) <= files[it[0]].split("\n").count(it[1]) for it in lines)
        assert sum(len(line.split()) for _, line in lines) <= SNIPPET_SHARE * budget
        total += len(lines)
    assert total > 50
