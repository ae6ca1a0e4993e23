"""What depends on how the real server was started: capabilities, settings and loading."""

import subprocess
import sys

import pytest

from support.lsp_client import ANSWER, ScriptedEditor, until

URI = "file:///a.py"
FULL_CLIENT = {
    "textDocument": {"inlineCompletion": {}},
    "window": {"workDoneProgress": True},
    "workspace": {"configuration": True, "didChangeConfiguration": {"dynamicRegistration": True}},
}


@pytest.fixture
def editor(tmp_path):
    return ScriptedEditor(tmp_path)


def push(editor, section):
    editor.protocol.notify("workspace/didChangeConfiguration", {"settings": {"foretype": section}})


@pytest.mark.parametrize(("offered", "column"), [(["utf-8", "utf-16"], 12), (None, 9)])
async def test_encodings_and_the_popup_for_a_client_without_ghost_text(editor, offered, column):
    async with editor.serving(capabilities={"general": {"positionEncodings": offered}}):
        await editor.ready()
        assert editor.capabilities["positionEncoding"] == (offered or ["utf-16"])[0]
        assert "completionProvider" in editor.capabilities
        editor.open(URI, '"é🙂"; my_; end')
        column += 1
        params = {"textDocument": {"uri": URI}, "position": {"line": 0, "character": column}}
        (item,) = (await editor.request("textDocument/completion", params))["items"]
        assert editor.backend("request")[-1]["prefix"] == '"é🙂"; my_'
        assert item["textEdit"]["newText"] == "my_" + ANSWER
        assert item["textEdit"]["range"]["start"]["character"] == column - 3


async def test_loading_shows_progress_to_a_client_that_answers_null(editor):
    progress = []
    editor.on("$/progress", lambda params: progress.append(params["value"]))
    editor.on("window/workDoneProgress/create", lambda _: None)
    editor.on("client/registerCapability", lambda _: None)
    editor.on("workspace/configuration", lambda _: None)
    async with editor.serving("--model", "endless", capabilities=FULL_CLIENT):
        await until(lambda: any(step.get("percentage") == 50 for step in progress))
        assert progress[0]["kind"] == "begin"
        editor.open(URI, "x = ")
        assert await editor.inline_completion(URI, (0, 4), invoked=True) == []
        push(editor, {"secretFiles": 5})
        await until(lambda: progress[-1]["kind"] == "end")


async def test_editor_settings_apply_live_but_never_choose_the_model(editor):
    section = {"model": "theirs", "backend": "http://x", "device": "cuda", "tokenBudget": 64}
    log = []
    editor.on("workspace/configuration", lambda _: [section])
    editor.on("window/logMessage", lambda params: log.append(params["message"]))
    async with editor.serving(capabilities=FULL_CLIENT, initializationOptions={"model": "mine"}):
        await editor.ready()
        made = editor.backend("made")[-1]
        assert (made["model"], made["device"], made["token_budget"]) == ("mine", "auto", 64)
        assert any("model" in line and "ignored" in line for line in log)
        loads = len(editor.backend("made"))

        push(editor, {"tokenBudget": -1})
        assert "token-budget" in (await editor.status("error"))["message"]
        push(editor, {"tokenBudget": 64, "deadline": 20})
        await editor.status("ready")
        editor.open(URI, "HANG")
        assert await editor.inline_completion(URI, (0, 4)) == []
        assert "deadline of 20 ms" in editor.statuses[-1]["reason"]
        assert len(editor.backend("made")) == loads

        section["tokenBudget"] = 32
        editor.protocol.notify("workspace/didChangeConfiguration", {"settings": None})
        await until(lambda: editor.statuses[-1].get("info", {}).get("token_budget") == 32)
        assert len(editor.backend("closed")) == loads
        editor.edit(URI, " = ", (0, 4))
        assert await editor.suggestion(URI, (0, 7), invoked=True) == ANSWER


async def test_a_saved_settings_file_applies_by_itself(editor, tmp_path, monkeypatch):
    (file := tmp_path / "config.toml").write_text('model = "first"')
    monkeypatch.setenv("FORETYPE_CONFIG", str(file))
    async with editor.serving():
        await editor.ready()
        file.write_text('model = "second')
        await until(lambda: "not valid TOML" in editor.statuses[-1]["message"])
        file.write_text('model = "second"')
        await until(lambda: editor.statuses[-1].get("info", {}).get("model") == "second")
        assert [made["model"] for made in editor.backend("made")] == ["first", "second"]


async def test_the_settings_task_outlives_a_fault(editor, tmp_path, monkeypatch):
    (file := tmp_path / "config.toml").write_text('model = "unmakeable"')
    monkeypatch.setenv("FORETYPE_CONFIG", str(file))
    async with editor.serving():
        assert "unexpected KeyError" in (await editor.status("error"))["message"]
        file.write_text('model = "second"')
        await editor.status("ready")
        editor.open(URI, "x = ")
        assert await editor.suggestion(URI, (0, 4), invoked=True) == ANSWER


@pytest.mark.parametrize("where", ["file", "section"])
async def test_a_new_secret_applies_beside_a_bad_setting(editor, tmp_path, monkeypatch, where):
    (file := tmp_path / "config.toml").touch()
    monkeypatch.setenv("FORETYPE_CONFIG", str(file))
    async with editor.serving():
        await editor.ready()
        if where == "file":
            file.write_text('threads = 0\nsecret-files = ["keys.py"]')
        else:
            push(editor, {"threads": 0, "secretFiles": ["keys.py"]})
        assert "threads" in (await editor.status("error"))["message"]
        for name, expected in (("plain.py", True), ("keys.py", False)):
            editor.open(f"file:///p/{name}", "x = ")
            assert bool(await editor.inline_completion(f"file:///p/{name}", (0, 4))) == expected


@pytest.mark.parametrize("kind", ["folder", "file"])
async def test_a_repositorys_path_never_stands_in_for_a_hub_id(editor, tmp_path, monkeypatch, kind):
    (tmp_path / "owner").mkdir()
    (tmp_path / "owner/name").mkdir() if kind == "folder" else (tmp_path / "owner/name").touch()
    monkeypatch.chdir(tmp_path)
    async with editor.serving("--model", "owner/name"):
        assert f"also a {kind}" in (await editor.status("error"))["message"]
    assert editor.backend("made") == []


async def test_a_relative_folder_that_is_no_hub_id_is_used(editor, tmp_path, monkeypatch):
    (tmp_path / "owner/name").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    async with editor.serving("--model", "./owner/name"):
        await editor.status("ready")


@pytest.mark.parametrize(
    ("flags", "cause"), [(["--model", "broken"], "damaged"), (["--chunk", "0"], "chunk")]
)
async def test_a_failed_start_leaves_a_server_that_says_why(editor, flags, cause):
    async with editor.serving(*flags):
        assert cause in (await editor.status("error"))["message"]
        editor.open(URI, "x = ")
        assert await editor.inline_completion(URI, (0, 4)) == []
    assert "Traceback" not in editor.stderr


async def test_the_server_closes_its_backend_when_the_editor_vanishes(editor):
    async with editor.serving():
        await editor.ready()
        editor.process.stdin.close()
        assert await editor.process.wait() == 1
    assert editor.backend("closed") == ["auto"]


def test_the_server_imports_no_tensor_library_and_no_instrument():
    program = (
        "import sys, foretype_lsp.cli.main as cli, foretype_inference.backends.shared;"
        "cli.main(['serve']); print(*{name.split('.')[0] for name in sys.modules}, file=sys.stderr)"
    )
    done = subprocess.run([sys.executable, "-c", program], input="", capture_output=True, text=True)
    loaded = set(done.stderr.split())
    assert "pygls" in loaded
    assert not loaded & {"torch", "numpy", "foretype_instruments", "unittest"}
