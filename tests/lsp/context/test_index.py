"""The index on disk: what enters it, what leaves it, and the process that keeps it."""

import contextlib
import os
import shutil
import sqlite3
import subprocess
import sys

import psutil
import pytest

from foretype_lsp.index import keeper
from foretype_lsp.index.catalog import Catalog
from foretype_lsp.index.database import database_of
from foretype_lsp.index.store import term_of
from support.lsp_client import ScriptedEditor, until

LINE = "ledger.post_entry(account, canary)\n"
ASKING = "ledger.po▮"
KEY = "ghp_" + "Zq7Lm2Xv9Tb4Rk8Wn3Hs6Yd1Fc5Gj0PaUe2B"


def stored(folder):
    """Every byte of it, journals and free pages too."""
    with contextlib.suppress(FileNotFoundError):
        return b"".join(file.read_bytes() for file in folder.glob("*"))
    return stored(folder)


def homes(tree, word="canary"):
    with contextlib.closing(Catalog([tree.root], tree.indexes)) as catalog:
        found = catalog.passages([term_of(word)], 99, None)
    return sorted(file.relative_to(tree.root).as_posix() for file, _ in found)


@pytest.mark.parametrize("name", ["lib/b.py", "b.rb", "notes.unheard-of"])
async def test_a_file_that_is_neither_open_nor_imported_lends(tree, name):
    tree.write({name: "\ufeff" + LINE.replace("\n", "\r\n")})
    tree.index()
    assert await tree.context(ASKING) == f"{name}: {LINE}"


async def test_a_stale_index_lends_nothing_that_is_gone(tree):
    tree.write(dict.fromkeys(["changed.py", "gone.py", "ignored.py", "open.py", "main.py"], LINE))
    tree.index()
    tree.write({"changed.py": "", ".gitignore": "ignored.py"})
    (tree.root / "gone.py").unlink()
    assert await tree.context(ASKING, opened={"open.py": ""}) == ""


def test_what_may_not_lend_never_enters(tree):
    barred = [".env", "secrets.yaml", "vault/a.py", "build/a.py", "../outside/a.py", ".git/a.py"]
    barred += ["node_modules/a/a.js", "env/lib/a.py", "a.min.js"]
    tree.write({**dict.fromkeys(barred, LINE), ".gitignore": "build/", "env/pyvenv.cfg": ""})
    tree.write({"deploy": f"-----BEGIN RSA PRIVATE KEY-----\n{LINE}", "a.bin": f"\0{LINE}"})
    tree.write({"config.py": f'TOKEN = "{(key := KEY)}"\n# canary\n'})
    tree.link("link.py", tree.root / "../outside/a.py")
    tree.link("linked", tree.root / "../outside")
    tree.index(("vault/",))
    assert b"TOKEN" in stored(tree.indexes)
    for word in ("canary", key[-12:], key[-12:].lower()):
        assert word.encode() not in stored(tree.indexes)
    if sys.platform != "win32":
        assert not any(it.stat().st_mode & 0o077 for it in (tree.indexes, *tree.indexes.iterdir()))


@pytest.mark.parametrize("fate", ["edited", "secret", "ignored", "deleted", "a key"])
def test_a_file_leaves_no_trace(tree, fate):
    tree.write({"lib/b.py": LINE, "c.py": "kept = 1\n"})
    tree.index()
    assert b"canary" in stored(tree.indexes)
    if fate == "deleted":
        shutil.rmtree(tree.root / "lib")
    tree.write({".gitignore": "lib/"} if fate == "ignored" else {})
    tree.write({"lib/b.py": "-----BEGIN RSA PRIVATE KEY-----\n"} if fate == "a key" else {})
    tree.write({"lib/b.py": "other = 2\n"} if fate == "edited" else {})
    tree.write({"d.py": "new = 1\n"})
    patterns = ("b.py",) * (fate == "secret")
    keeper.build([tree.root], patterns, tree.indexes, seconds=0)  # a run that is cut short
    tree.index(patterns)
    assert b"anary" not in stored(tree.indexes)
    assert homes(tree, "kept") == ["c.py"]


@pytest.mark.parametrize("damage", ["all", "the end", "the middle", "a letter"])
async def test_a_damaged_index_is_built_again(tree, damage):
    tree.write({f"{n}.py": f"{LINE}other_{n} = {'1 + ' * 30}1\n" for n in range(90)})
    tree.index()
    file = database_of(tree.root, tree.indexes)
    data = file.read_bytes()
    kept = {"all": b"no database" * 99, "the end": data[:9000]}
    kept["a letter"] = data.replace(b"17.py", b"\xff7.py")
    file.write_bytes(kept.get(damage, data[:-20_000] + b"\xff" * 20_000))
    await tree.context(ASKING)
    tree.index()
    assert len(homes(tree)) == 90


def test_past_the_limit_the_index_is_partial(tree, monkeypatch):
    monkeypatch.setattr(keeper, "MAX_FILES", 5)
    tree.write({f"{n % 3}/{n}.py": LINE for n in range(9)})
    *_, progress = filter(None, keeper.Keeper(tree.root, tree.indexes).update((), []))
    assert (progress.is_partial, len(homes(tree))) == (True, 5)


def test_a_second_start_reads_only_what_has_changed(tree):
    tree.write({f"{n}.py": LINE for n in range(9)})
    tree.index()
    tree.write({"3.py": "changed = 1\n"})
    *_, progress = filter(None, keeper.Keeper(tree.root, tree.indexes).update((), []))
    assert (progress.files, progress.changes) == (9, 1)


def test_a_file_that_ends_the_indexer_is_left_out_in_the_end(tree, monkeypatch):
    def outline(text, *others, real=keeper.outline_of):
        return sys.exit() if "fatal" in text else real(text, *others)

    monkeypatch.setattr(keeper, "outline_of", outline)
    tree.write({"a.py": LINE, "b.py": "fatal", "c.py": LINE})
    for _ in range(4):
        with contextlib.suppress(SystemExit):
            tree.index()
    assert homes(tree) == ["a.py", "c.py"]


async def test_typed_text_is_no_query(tree):
    tree.write({"b.py": LINE})
    tree.index()
    assert LINE in await tree.context('NEAR(" OR * ^a: {b} -NOT AND $ é\ud83d ledger.po▮')


@contextlib.asynccontextmanager
async def editing(tree, *flags, name="editor"):
    (folder := tree.root.parent / name).mkdir(exist_ok=True)
    editor = ScriptedEditor(folder)
    async with editor.serving(*flags, rootUri=tree.root.as_uri()):
        await editor.ready()
        yield editor
    assert "Traceback" not in editor.stderr


async def index_is(editor, state):
    await until(lambda: editor.statuses[-1].get("index", {}).get("state") == state)
    return editor.statuses[-1]


def configure(editor, **settings):
    editor.protocol.notify("workspace/didChangeConfiguration", {"settings": {"foretype": settings}})


@pytest.fixture
def served(tree, monkeypatch):
    monkeypatch.setenv("FORETYPE_CACHE", str(tree.root.parent))
    tree.indexes = tree.root.parent / "index"
    return tree


async def test_the_server_follows_saves_renames_and_branches(served):
    def git(*words):
        who = ("-c", "user.name=a", "-c", "user.email=a@example.org")
        subprocess.run(["git", *who, *words], cwd=served.root, check=True, capture_output=True)

    served.write({"b.py": LINE})
    for command in ("init -b first", "add .", "commit -m a", "switch -c second", "mv b.py c.py"):
        git(*command.split())
    git("commit", "-m", "b")
    async with editing(served) as editor:
        assert (await index_is(editor, "ready"))["index"]["files"] == 1
        assert any(it.get("index", {}).get("fraction") is not None for it in editor.statuses)
        editor.open(uri := (served.root / "a.py").as_uri(), "ledger.po")
        await editor.inline_completion(uri, (0, 9), invoked=True)
        assert editor.backend("request")[-1]["snippets"] == [{"path": "c.py", "text": LINE + "\n"}]
        git("switch", "first")
        await until(lambda: homes(served) == ["b.py"])
        served.write({"a.py": LINE})
        editor.protocol.notify("textDocument/didSave", {"textDocument": {"uri": uri}})
        await until(lambda: homes(served) == ["a.py", "b.py"])
        (served.root / "b.py").rename(served.root / "d.py")
        await until(lambda: homes(served) == ["a.py", "d.py"])


async def test_editors_share_one_index_without_what_is_secret_to_either(served):
    served.write({"b.py": LINE, "c.py": "kept = 1\n"})
    async with editing(served) as first, editing(served, name="second") as second:
        await until(lambda: homes(served) == ["b.py"])
        configure(second, secretFiles=["b.py"])
        await until(lambda: b"canary" not in stored(served.indexes))
        served.write({"d.py": "later = 1\n"})
        await until(lambda: homes(served, "later"))
        await index_is(first, "ready")
        assert homes(served) == []
        assert len(list(served.indexes.glob("*.sqlite"))) == 1


async def test_the_setting_deletes_the_index_and_brings_it_back(served):
    served.write({"b.py": LINE})
    async with editing(served) as editor:
        await index_is(editor, "ready")
        configure(editor, index=False)
        await index_is(editor, "off")
        assert not stored(served.indexes)
        configure(editor)
        await until(lambda: homes(served))
        assert len(editor.backend("made")) == 1


async def test_a_repository_cannot_switch_the_index_on(served):
    served.write({"b.py": LINE})
    async with editing(served, "--index", "false") as editor:
        configure(editor, index=True, threads=1)
        await until(lambda: len(editor.backend("made")) == 2)
        await index_is(editor, "off")
    assert not stored(served.indexes)


async def test_a_home_folder_gets_a_partial_index(served, monkeypatch):
    monkeypatch.setenv("HOME", str(served.root))
    served.write({"app/.git/HEAD": "", "app/lib/b.py": "ledger.poll()\n", "diary/a.txt": LINE})
    async with editing(served) as editor:
        assert "home folder" in (await index_is(editor, "partial"))["message"]
        editor.open((served.root / "app/src/a.py").as_uri(), "")
        editor.open((served.root / "diary/b.txt").as_uri(), "")
        await until(lambda: b"poll" in stored(served.indexes))
        assert b"canary" not in stored(served.indexes)
    async with editing(served, "--index", "false") as editor:
        await index_is(editor, "off")
    assert not stored(served.indexes)


async def test_a_killed_indexer_comes_back_and_none_outlives_the_server(served):
    async with editing(served) as editor:
        await index_is(editor, "ready")
        server = psutil.Process(editor.process.pid)
        server.children()[0].kill()
        served.write({"b.py": LINE})
        await until(lambda: homes(served))
        [indexer] = server.children()
        server.kill()
        await editor.process.wait()
    await until(lambda: has_ended(indexer))


async def test_a_frozen_indexer_is_replaced(served):
    async with editing(served) as editor:
        await index_is(editor, "ready")
        [indexer] = psutil.Process(editor.process.pid).children()
        indexer.suspend()
        await until(lambda: indexer.status() == psutil.STATUS_STOPPED)
        served.write({"b.py": LINE})
        editor.open("untitled:1", "x = ")
        await until(lambda: homes(served))
        assert has_ended(indexer)


def has_ended(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


async def test_a_cache_that_cannot_be_written_is_named_and_costs_only_the_index(served):
    served.indexes.write_text("a file, where the folder should be")
    async with editing(served) as editor:
        assert str(served.indexes) in (await index_is(editor, "error"))["message"]
        editor.open("untitled:1", "x = ")
        assert await editor.suggestion("untitled:1", (0, 4))


def test_an_index_that_nobody_has_used_for_a_month_is_deleted(tree):
    from foretype_lsp.index.database import discard_unused

    tree.index()
    sqlite3.connect(old := tree.indexes / "old.1.sqlite").close()
    os.utime(old, (0, 0))
    discard_unused(tree.indexes)
    assert list(tree.indexes.iterdir()) == [database_of(tree.root, tree.indexes)]
