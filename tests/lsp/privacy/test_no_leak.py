"""What reaches a backend, through the real server on stdio."""

import asyncio
import json
import random

import pytest

from support.lsp_client import ANSWER, PATIENCE_SECONDS, ScriptedEditor, until
from support.made_up_secrets import made_up_secrets

SECRETS = made_up_secrets(random.Random(1))
ASKS = {"textDocument": {"inlineCompletion": {}}, "workspace": {"configuration": True}}
LINE, ASKING = "ledger.post_entry(canary)\n", "x = ledger.po"


@pytest.fixture
def root(tmp_path):
    (tmp_path / "project").mkdir()
    return tmp_path.resolve() / "project"


@pytest.fixture
def editor(tmp_path):
    return ScriptedEditor(tmp_path)


def seen(editor):
    return json.dumps([editor.backend("request"), editor.backend("warm"), editor.statuses])


async def snippets_at(editor, uri, line=0):
    await editor.suggestion(uri, (line, 999), invoked=True)
    return "".join(it["text"] for it in editor.backend("request")[-1]["snippets"])


async def test_no_shape_leaves_any_kind_of_file(editor, root):
    (root / ".gitignore").write_text("local_*.py\n")
    async with editor.serving("--deadline", "0", rootUri=root.as_uri()):
        await editor.ready()
        for number, secret in enumerate(SECRETS):
            # The lines beside the secret are what the cursor is after, so it would come with them.
            text = f"shop_{number}_first = 1\n{secret.code}shop_{number}_last = 2\n"
            ask = f"{secret.code[:8]}\nshop_{number}_"
            (root / f"disk_{number}.py").write_text(text)
            places = {
                "current": (None, text + ask),
                "open": (f"open_{number}.py", ask),
                "imported": (None, f"from disk_{number} import *\n{ask}"),
                "ignored": (f"local_{number}.py", ask),
            }
            for place, (other, own) in places.items():
                uris = [(root / name).as_uri() for name in ("main.py", other) if name]
                for uri, content in zip(uris, (own, text), strict=False):
                    editor.open(uri, content)
                await snippets_at(editor, uris[0], own.count("\n"))
                sent = json.dumps(editor.backend("request")[-1])
                is_short = "\n" not in secret.code[:-1] and len(secret.code) < 200
                if is_short and place in ("current", "open"):  # else it is no snippet
                    assert "***" in sent, (secret.shape, place)
                assert place != "imported" or f"disk_{number}.py" in sent, secret.shape
                assert f"local_{number}.py" not in sent
                for uri in uris:
                    editor.protocol.notify("textDocument/didClose", {"textDocument": {"uri": uri}})
    everything = seen(editor) + editor.stderr
    assert [secret.shape for secret in SECRETS if secret.shows_in(everything)] == []


@pytest.mark.parametrize("has_root", [True, False])
async def test_only_files_of_the_workspace_lend(editor, root, monkeypatch, has_root):
    monkeypatch.setenv("HOME", str(root))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    (root / ".config/git").mkdir(parents=True)
    (root / ".config/git/ignore").write_text("scratch.py\n")
    (root / ".gitignore").write_text("local.py\n")
    (root / "scratch.py").write_text("def ledger(canary):\n")
    async with editor.serving(rootUri=root.as_uri() if has_root else None):
        await editor.ready()
        for file in (root / "local.py", root / ".zshrc", root.parent / "outside.py"):
            editor.open(file.as_uri(), LINE)
        editor.open("untitled:.env", LINE)
        editor.open((root / "b.py").as_uri(), "ledger.post_total(cents)\n")
        editor.open(
            uri := (root / "a.py").as_uri(), f"from scratch import ledger\nimport local\n{ASKING}"
        )
        assert "cents" in await snippets_at(editor, uri, 2)
        (root / ".gitignore").write_text("local.py\nb.py\n")
        async with asyncio.timeout(PATIENCE_SECONDS):
            while editor.backend("request")[-1]["snippets"]:
                editor.edit(uri, "s", (2, 999))
                await editor.suggestion(uri, (2, 999))
                await asyncio.sleep(0.1)
        assert await snippets_at(editor, uri, 2) == ""
    assert "canary" not in seen(editor)


async def test_a_file_is_secret_by_its_address_or_its_content(editor):
    key = "-----BEGIN OPENSSH PRIVATE KEY-----\ncanary\n"
    files = {
        "untitled:.env": LINE,
        "jar:file:///a.jar!/secrets.yaml": LINE,
        "file:///deploy_key": key,
    }
    async with editor.serving():
        await editor.ready()
        for uri, text in files.items():
            editor.open(uri, text)
            editor.rest_cursor(uri, (1, 0))
            await asyncio.sleep(0.1)
            assert await editor.suggestion(uri, (1, 0), invoked=True) == ""
            assert "secrets" in editor.statuses[-1]["reason"]
    assert "canary" not in seen(editor)


async def test_nothing_leaves_before_a_slow_editor_has_named_its_secrets(editor):
    may_answer = asyncio.Event()

    async def answer(_):
        await may_answer.wait()
        return [{"secretFiles": ["mine.py"]}]

    editor.on("workspace/configuration", answer)
    async with editor.serving(capabilities=ASKS):
        await editor.ready()
        editor.open("file:///mine.py", LINE)
        editor.open("file:///a.py", ASKING)
        early = [
            editor.inline_completion(f"file:///{n}.py", (0, 99), invoked=True)
            for n in ("mine", "a")
        ]
        editor.rest_cursor("file:///mine.py", (1, 0))
        await asyncio.sleep(0.5)
        may_answer.set()
        assert [len(items) for items in await asyncio.gather(*early)] == [0, 1]
    assert "canary" not in seen(editor)


async def test_an_editor_that_never_answers_gets_what_it_asks_for_and_no_more(editor):
    the_end = asyncio.Event()

    async def never(_):
        await the_end.wait()

    editor.on("workspace/configuration", never)
    async with editor.serving(capabilities=ASKS):
        await editor.ready()
        editor.open("file:///mine.py", LINE)
        editor.open("file:///a.py", ASKING)
        assert await editor.suggestion("file:///a.py", (0, 99), invoked=True) == ANSWER
        editor.rest_cursor("file:///mine.py", (1, 0))
        await asyncio.sleep(0.3)
        assert "canary" not in seen(editor)
        the_end.set()


@pytest.mark.parametrize(
    "bad",
    [
        ["mine.py", "[z-a]"],
        [f"{n}.py" for n in range(200_000)],
        'secret-files = ["mine.py"',
        '[foretype]\nsecret-files = ["mine.py"]',
    ],
    ids=["range", "many", "file", "table"],
)
async def test_bad_patterns_hold_all_text_until_they_are_mended(editor, tmp_path, monkeypatch, bad):
    (file := tmp_path / "config.toml").touch()
    monkeypatch.setenv("FORETYPE_CONFIG", str(file))

    def push(patterns):
        settings = {"foretype": {"secretFiles": patterns}}
        editor.protocol.notify("workspace/didChangeConfiguration", {"settings": settings})

    async with editor.serving():
        await editor.ready()
        file.write_text(bad) if isinstance(bad, str) else push(bad)
        assert "No text goes to the model" in (await editor.status("error"))["message"]
        editor.open("file:///mine.py", LINE)
        assert await editor.suggestion("file:///mine.py", (1, 0), invoked=True) == ""
        file.write_text("")
        push(["mine.py"])
        await until(lambda: editor.statuses[-1]["state"] == "ready")
        editor.protocol.notify("workspace/didChangeConfiguration", {"settings": {"python": {}}})
        editor.open("file:///a.py", ASKING)
        assert await editor.suggestion("file:///a.py", (0, 99), invoked=True) == ANSWER
    assert "canary" not in seen(editor)
