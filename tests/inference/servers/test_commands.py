"""`foretype serve`, `complete` and `doctor` on a real llama-server."""

import asyncio
import json
import subprocess

import pytest

from foretype_instruments.client import SERVE, EditorClient
from support.gateway import Gateway, self_signed
from support.lsp_client import PATIENCE_SECONDS, until

KEY = "sk-hunter2-right"
# In a string, where the syntax check lets the model's 🙂 by.
URI, TEXT, PLACE = "untitled:a.py", 'secret_total = 1\nface = "@"', (1, 9)


@pytest.fixture
def gateway(start, tmp_path, monkeypatch):
    monkeypatch.setenv("FORETYPE_CREDENTIALS", str(tmp_path / "credentials.toml"))
    monkeypatch.delenv("FORETYPE_API_KEY", raising=False)
    monkeypatch.delenv("FORETYPE_CA_FILE", raising=False)
    with Gateway(start("llamacpp"), KEY, self_signed(tmp_path)).running() as gateway:
        yield gateway


@pytest.fixture
def flags(gateway, checkpoint):
    return [f"--backend={gateway.url}", f"--model={checkpoint}", "--format=prefix"]


def save_key(folder, key):
    (folder / "credentials.toml").write_text(f'api-key = "{key}"\nca-file = "server.crt"\n')
    (folder / "credentials.toml").chmod(0o600)


async def test_an_editor_is_told_the_cause_and_types_on(gateway, flags, tmp_path):
    save_key(tmp_path, "sk-hunter2-wrong")
    editor = EditorClient()
    async with asyncio.timeout(PATIENCE_SECONDS), editor.running([*SERVE, *flags]):
        editor.open(URI, TEXT)
        assert "refused the API key" in (await editor.status("error"))["message"]
        assert await editor.suggestion(URI, PLACE, invoked=True) == ""

        save_key(tmp_path, KEY)
        await editor.status("ready")
        assert (await editor.suggestion(URI, PLACE, invoked=True)).endswith("🙂")

        # While the server hangs, a key still ends the request before it, and the deadline the next.
        gateway.flowing.clear()
        asked = len(gateway.prompts)
        editor.edit(URI, "x", PLACE)
        hanging = editor.inline_completion(URI, (1, 10), invoked=True)
        await until(lambda: len(gateway.prompts) > asked)
        editor.edit(URI, ".", (1, 10))
        assert not await hanging
        assert await editor.suggestion(URI, (1, 11)) == ""
        assert "slow, full or loading" in (await editor.status("loading"))["message"]
        assert await editor.suggestion(URI, (1, 11), invoked=True) == ""

        gateway.flowing.set()
        await editor.status("ready")
    assert "hunter2" not in editor.stderr + json.dumps(editor.statuses)
    assert "secret_total" not in editor.stderr


def test_complete_and_doctor(flags, tmp_path, monkeypatch):
    def run(*arguments):
        command = [*SERVE[:-1], *arguments, *flags]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120)
        assert "hunter2" not in done.stdout + done.stderr
        return done

    monkeypatch.setenv("HOME", str(tmp_path))  # where doctor looks for editors
    (tmp_path / "a.py").write_text("face = 1  # @")
    save_key(tmp_path, KEY)
    assert json.loads(run("complete", tmp_path / "a.py", "--json").stdout)["text"] == "🙂"
    report = run("doctor").stdout
    assert "llama.cpp" in report and "'return self.' got" in report and "not loaded" not in report

    monkeypatch.setenv("FORETYPE_API_KEY", "sk-hunter2-wrong")
    for done in (run("complete", tmp_path / "a.py"), run("doctor")):
        assert done.returncode == 1 and "refused the API key" in done.stdout + done.stderr
