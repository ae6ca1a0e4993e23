"""Less noise, alternatives, a true status, the model picker and the counts, over real stdio."""

import asyncio
import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from pygls.exceptions import JsonRpcException, JsonRpcRequestCancelled

from foretype_instruments.client import CAPABILITIES
from foretype_lsp.completion.completer import Completer
from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.server.quiet import Quiet
from foretype_lsp.server.suggestions import BY_HAND_SECONDS
from foretype_lsp.settings import Settings
from support.lsp_client import ANSWER, ScriptedEditor, until
from support.scripted import ScriptedBackend

URI = "file:///p/a.py"
OURS = {**CAPABILITIES, "experimental": {"fileStatus": True}}


@pytest.fixture
def editor(tmp_path, monkeypatch):
    (tmp_path / "config.toml").write_text("# mine\n")
    monkeypatch.setenv("FORETYPE_CONFIG", str(tmp_path / "config.toml"))
    monkeypatch.setenv("FORETYPE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("SCRIPT_PIECES", '["answer()\\n"]')
    return ScriptedEditor(tmp_path)


def push(editor, **section):
    editor.protocol.notify("workspace/didChangeConfiguration", {"settings": {"foretype": section}})


def at(line, character, uri=URI):
    return {"textDocument": {"uri": uri}, "position": {"line": line, "character": character}}


async def status_of(editor, uri):
    await editor.request("foretype/focus", {"uri": uri})
    return editor.statuses[-1]


def snooze(editor, *minutes):
    command = {"command": "foretype.snooze", "arguments": minutes}
    return editor.request("workspace/executeCommand", command)


async def test_up_to_three_different_suggestions_and_only_when_asked(editor):
    async with editor.serving():
        await editor.ready()
        editor.open(URI, "x = ")
        shown = [item["insertText"] for item in await editor.inline_completion(URI, (0, 4))]
        assert len(editor.backend("request")) == 1
        while more := await editor.request("foretype/alternative", at(0, 4) | {"shown": shown}):
            shown += [item["insertText"] for item in more]
        assert shown == [ANSWER, "second()", "third()"]
        assert [it["prefix"] for it in editor.backend("request")] == ["x = "] * 3
        assert "no other" in editor.statuses[-1]["reason"]
        assert await editor.alternative(URI, (0, 4), [ANSWER]) == "second()"  # as the first time
        editor.edit(URI, "se", (0, 4))
        assert await editor.suggestion(URI, (0, 6)) == "cond()"
        assert len(editor.backend("request")) == 3


async def test_an_alternative_extends_the_popups_item(editor):
    async with editor.serving():
        await editor.ready()
        editor.open(URI, "x = my")
        span = {"start": at(0, 4)["position"], "end": at(0, 6)["position"]}
        params = at(0, 6) | {"context": {"selectedCompletionInfo": {"range": span, "text": "my_"}}}
        [first] = await editor.request("textDocument/inlineCompletion", params)
        params["shown"] = [first["insertText"]]
        assert await editor.request("foretype/alternative", params) == [
            {"insertText": "my_second()", "range": span}
        ]


async def test_by_hand_only_and_snooze_leave_asking_by_hand_and_load_nothing(editor):
    async with editor.serving(capabilities=OURS):
        await editor.ready()
        editor.open(URI, "x = \ny = ")
        push(editor, automatic=False)
        await until(lambda: "only when you ask" in editor.statuses[-1]["message"])
        assert (editor.statuses[-1]["automatic"], editor.statuses[-1]["snoozed"]) == (False, False)
        assert await editor.suggestion(URI, (0, 4)) == ""
        assert editor.backend("request") == []
        assert await editor.suggestion(URI, (0, 4), invoked=True) == ANSWER
        editor.edit(URI, "answer", (0, 4))  # as accepting a word does
        assert await editor.suggestion(URI, (0, 10)) == "()"

        push(editor, snooze=5)
        assert "Snoozed until" in (await editor.status("off"))["message"]
        assert await editor.suggestion(URI, (1, 4)) == ""
        await snooze(editor, 0)
        assert editor.statuses[-1]["state"] == "ready"
        assert await editor.suggestion(URI, (1, 4)) == ANSWER
        await snooze(editor)
        assert await editor.suggestion(URI, (1, 4)) == ""  # not even from memory
        assert await editor.suggestion(URI, (1, 4), invoked=True) == ANSWER
        with pytest.raises(JsonRpcException, match="from 0 to 1440"):
            await snooze(editor, "soon")
        assert len(editor.backend("made")) == 1


async def test_a_snooze_ends_by_itself():
    heard = []
    quiet = Quiet(lambda: heard.append(bool(quiet.snoozed)))
    quiet.snooze(0.002)
    await until(lambda: heard[-1] is False)
    assert heard[0] is True


async def test_the_status_is_about_the_file_in_front_of_the_user(editor):
    files = {name: f"file:///docs/p/{name}" for name in (".env", "docs/b.md", "a.py", "FAIL.py")}
    async with editor.serving(capabilities=OURS, rootUri="file:///docs/p"):
        await editor.ready()
        for uri in files.values():
            editor.open(uri, "x = \nFAIL")
        status = await status_of(editor, files[".env"])
        assert (status["state"], status["uri"]) == ("off", files[".env"])
        assert "secrets" in status["message"]
        assert (await status_of(editor, files["docs/b.md"]))["state"] == "ready"
        push(editor, offFiles=["Docs/"])
        message = (await editor.status("off"))["message"]
        assert "off-files" in message
        assert "secret" not in message
        assert await editor.suggestion(files["docs/b.md"], (0, 4), invoked=True) == ""
        assert editor.backend("request") == []
        assert await editor.suggestion(files["a.py"], (0, 4)) == ANSWER
        assert editor.statuses[-1]["state"] == "ready"

        for ending in (
            lambda: editor.edit(files["FAIL.py"], "", (0, 0)),
            lambda: editor.rest_cursor(files["FAIL.py"], (0, 1)),
            lambda: editor.request("foretype/focus", {"uri": files["a.py"]}),
            lambda: push(editor, threshold=0.5),
        ):
            await editor.suggestion(files["FAIL.py"], (1, 4), invoked=True)
            editor.rest_cursor(files["FAIL.py"], (1, 4))
            assert "memory" in (await status_of(editor, files["FAIL.py"]))["reason"]
            ending()
            await until(lambda: "reason" not in editor.statuses[-1])
        assert len(editor.backend("made")) == 1


@pytest.mark.parametrize("ending", ["cancel", "edit", "leave"])
async def test_a_request_by_hand_shows_that_it_waits(editor, ending):
    async with editor.serving(capabilities=OURS):
        await editor.ready()
        editor.open(URI, "HANG")
        params = at(0, 4) | {"context": {"triggerKind": 1}}
        asked = editor.protocol.send_request_async("textDocument/inlineCompletion", params, "mine")
        await until(lambda: editor.statuses[-1].get("waiting"))
        if ending == "cancel":
            editor.protocol.notify("$/cancelRequest", {"id": "mine"})
        elif ending == "edit":
            editor.edit(URI, "x", (0, 0))
        else:
            assert "waiting" not in await status_of(editor, "file:///p/b.py")
            editor.edit(URI, "x", (0, 0))
        await asyncio.gather(asked, return_exceptions=True)
        assert "waiting" not in await status_of(editor, URI)


@pytest.mark.parametrize(
    ("name", "marked", "kind"),
    [
        ("a.py", "x = 1  # the ▮", "comments"),
        ("a.py", 'x = "# the ▮"', "strings"),
        ("a.py", 'x = "the ▮', "strings"),
        ("a.py", 'def f():\n    """The ▮\n    """', "strings"),
        ("a.py", 'x = f"{▮}"', ""),
        ("a.py", '# a\nx = "b" + ▮', ""),
        ("a.ts", "/* the\n   very ▮", "comments"),
        ("a.rs", "/// The ▮\nfn f() {}", "comments"),
        ("a.go", "package a\n\nvar a = `the ▮`", "strings"),
        ("a.r", "x <- 1 # the ▮", "comments"),
    ],
)
async def test_off_in_comments_or_strings(name, marked, kind):
    for off in ("comments", "strings"):
        for invoked in (False, True):
            backend = ScriptedBackend(["end"])
            cursor = Cursor(marked.replace("▮", ""), marked.index("▮"), name, invoked=invoked)
            said = await Completer(backend, Settings(**{f"in_{off}": False})).complete(cursor)
            is_off = off == kind and not invoked
            assert (said.reason == f"Automatic suggestions are off in {off}.") == is_off
            assert any("request" in it for it in backend.records) != is_off


async def test_a_bad_value_at_the_start_is_named_and_the_others_load(editor):
    editor.on("workspace/configuration", lambda _: [{"threads": "many", "tokenBudget": 64}])
    capabilities = {**CAPABILITIES, "workspace": {"configuration": True}}
    async with editor.serving("--threads=1", capabilities=capabilities):
        status = await editor.status("error")
        assert "threads" in status["message"]
        assert status["info"]["token_budget"] == 64
        editor.open(URI, "x = ")
        assert await editor.suggestion(URI, (0, 4)) == ANSWER
        push(editor, tokenBudget="few")
        await until(lambda: "token-budget" in editor.statuses[-1]["message"])
        push(editor, tokenBudget=64)
        await editor.status("ready")
        assert [made["threads"] for made in editor.backend("made")] == [1]


async def test_a_wrong_model_is_not_started_again_by_other_settings(editor):
    async with editor.serving("--model=broken"):
        await editor.status("error")
        told = len(editor.statuses)
        push(editor, automatic=False, threshold="high")
        await until(lambda: "threshold" in editor.statuses[-1]["message"])
        assert {status["state"] for status in editor.statuses[told:]} == {"error"}
        assert len(editor.backend("made")) == 1


async def test_a_client_that_declares_ghost_text_as_null_gets_no_popup_item(editor):
    async with editor.serving(capabilities={"textDocument": {"inlineCompletion": None}}):
        assert "completionProvider" not in editor.capabilities


async def test_a_popup_is_not_held_back_and_the_late_answer_comes_next_time(editor):
    async def items(line, character):
        return (await editor.request("textDocument/completion", at(line, character)))["items"]

    async with editor.serving("--deadline=0", capabilities={}):
        await editor.ready()
        editor.open(URI, "HANG\nx = SLOW")
        assert await items(0, 4) == []
        assert "HANG" not in editor.backend("ended")
        while not (found := await items(1, 8)):
            pass
        assert found[0]["label"] == "SLOW" + ANSWER
        assert len(editor.backend("request")) == 2


async def test_a_popup_that_opens_well_after_the_last_key_counts_as_asked_for(editor):
    async with editor.serving("--automatic=false", capabilities={}, clientInfo={"name": "helix"}):
        await editor.ready()
        editor.open(URI, "x =")
        editor.edit(URI, " ", (0, 3))
        assert (await editor.request("textDocument/completion", at(0, 4)))["items"] == []
        await asyncio.sleep(BY_HAND_SECONDS + 0.1)
        assert (await editor.request("textDocument/completion", at(0, 4)))["items"]


async def test_only_a_model_that_loads_is_saved(editor, tmp_path):
    def use(name, **how):
        return editor.protocol.send_request_async("foretype/useModel", {"name": name}, **how)

    async def is_back_at(name):
        await until(lambda: editor.statuses[-1].get("info", {}).get("model") == name)

    file = tmp_path / "config.toml"
    async with editor.serving(capabilities=OURS):
        await editor.ready()
        models = (await editor.request("foretype/models"))["models"]
        assert any(it["name"] == "codellama-7b" and "GB" in it["detail"] for it in models)
        with pytest.raises(JsonRpcException, match="damaged"):
            await use("broken")
        await is_back_at("auto")
        endless = use("endless", msg_id="mine")
        await until(lambda: editor.statuses[-1].get("fraction") == 0.5)
        editor.protocol.notify("$/cancelRequest", {"id": "mine"})
        with pytest.raises(JsonRpcRequestCancelled):
            await endless
        await is_back_at("auto")
        assert "endless" in editor.backend("closed")
        assert file.read_text() == "# mine\n"

        assert await use("good") == {"isOverridden": False}
        assert file.read_text() == '# mine\nmodel = "good"\n'
        file.write_text('model = "later"')
        await is_back_at("later")
        assert [made["model"] for made in editor.backend("made")][-2:] == ["good", "later"]
    editor = ScriptedEditor(tmp_path)
    async with editor.serving(initializationOptions={"model": "mine"}):
        assert await use("good") == {"isOverridden": True}
        await is_back_at("good")
        await use("./near")
        assert tomllib.loads(file.read_text())["model"] == str(Path.cwd() / "near")


async def test_stats_count_what_was_accepted_and_hold_no_text(editor, tmp_path):
    def stats(*flags):
        command = [sys.executable, "-m", "foretype_lsp", "stats", *flags]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    assert "Nothing" in stats()
    async with editor.serving():
        await editor.ready()
        editor.open(URI, "canary = \nb = \nc = \nd = \ne = ")
        for line, pieces in enumerate(
            [[ANSWER], ["a", "nswer", "()"], [*"answer", "()"], ["and"], ["an"]]
        ):
            for piece in pieces:
                await editor.suggestion(URI, (line, 99))
                editor.edit(URI, piece, (line, 99))
        editor.open("file:///p/a.rb", "a = ", "ruby")
        await editor.suggestion("file:///p/a.rb", (0, 4), invoked=True)
    found = json.loads(stats("--json"))
    counts = {name: (it["shown"], it["accepted"], it["saved_keys"]) for name, it in found.items()}
    assert counts == {"python": (5, 2, 7 + 4), "ruby": (1, 0, 0), "all": (6, 2, 11)}
    assert 0 <= found["all"]["median_wait_ms"] <= found["all"]["p95_wait_ms"]
    assert "2 (40%)" in stats()
    stored = (tmp_path / "cache/stats.sqlite").read_bytes()
    assert b"canary" not in stored
    assert b"answer" not in stored
    assert "Nothing" in stats("--reset")


async def test_going_past_a_closer_opens_no_brace():
    text = "void f(int n) {\n    for ()\n        g(i);\n}\n"
    cursor = Cursor(text, text.index("()\n") + 1, "a.c", invoked=True, may_replace=True)
    backend = ScriptedBackend(["int i = 0; i < n; i++", ")", " {", "\n", "        g(i);\n"])
    said = await Completer(backend, Settings()).complete(cursor)
    assert (said.text, said.replaced) == ("int i = 0; i < n; i++", 0)
