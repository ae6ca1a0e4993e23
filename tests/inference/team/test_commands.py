"""The worker, the language server, `complete` and `doctor`, each as a process of its own."""

import asyncio
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from foretype_instruments.client import SERVE, EditorClient
from foretype_lsp.cli.main import main
from support import stand_in_card
from support.checkpoints import tiny_checkpoint
from support.served_model import served_checkpoint
from support.team import PASSWORD

FORETYPE = SERVE[:-1]


@pytest.fixture
def environment(team, tmp_path):
    def environment(user, **variables):
        """Of someone who has only a credentials file beside their settings."""
        (home := tmp_path / user).mkdir(exist_ok=True)
        (home / "config.toml").touch()
        shutil.copy(team.certificate, home)
        values = {"username": user, "password": PASSWORD.format(user), "ca-file": "broker.crt"}
        lines = [f'{key} = "{value}"' for key, value in values.items()]
        (home / "credentials.toml").write_text("\r\n".join(lines), encoding="utf-8-sig")
        (home / "credentials.toml").chmod(0o600)
        return {**os.environ, "FORETYPE_CONFIG": str(home / "config.toml"), **variables}

    return environment


@pytest.fixture
def start(team, environment):
    async def end(process):
        if process.returncode is None:
            process.kill()
            await process.communicate()

    async def start(user, *arguments, **variables):
        process = await asyncio.create_subprocess_exec(
            *FORETYPE,
            *map(str, arguments),
            env=environment(user, **variables),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        team.push_async_callback(end, process)
        return process

    return start


async def test_a_team_shares_a_model_but_no_cache(team, start, environment, tmp_path):
    model = served_checkpoint(tmp_path / "model")
    (file := tmp_path / "a.txt").write_text(text := "secret = 1\n" * 8 + "total = @")

    async def report(user, *arguments):
        process = await start(user, *arguments, "--json", "--backend", team.url)
        return json.loads((await process.communicate())[0])

    editor, command = EditorClient(), [*SERVE, "--backend", team.url]
    async with asyncio.timeout(180), editor.running(command, env=environment("cy")):
        assert "No worker" in (await editor.status("error"))["message"]
        editor.open(uri := "file:///project/a.txt", text, "plaintext")
        assert await editor.suggestion(uri, (8, 9), invoked=True) == ""

        flags = "--model", model, "--threads", 1, "--token-budget", 128
        worker = await start("worker", "worker", "--broker", team.url, *flags)
        await editor.status("ready")
        suggested = await editor.suggestion(uri, (8, 9), invoked=True)
        if (maps := Path(f"/proc/{editor.process.pid}/maps")).exists():
            assert "libtorch" not in maps.read_text()

        cold, warm, other = [await report(user, "complete", file) for user in ("ann", "ann", "bo")]
        assert cold["text"] == warm["text"] == other["text"] == suggested == "🙂"
        assert cold["reused_tokens"] == other["reused_tokens"] == 0
        assert warm["reused_tokens"] > 80

        findings = await report("ann", "doctor")
        assert findings["model"]["model"] == str(model)
        assert findings["trial"]["output_tokens"] > 0
        assert "hunter2" not in str(findings)

        worker.terminate()
        log = b"".join(await worker.communicate())
        assert worker.returncode == 0
        assert not re.search(rb"secret|hunter2|Traceback", log)
        await editor.status("error")
    assert not re.search("secret|hunter2|Traceback", editor.stderr)


async def test_a_worker_whose_gpu_fails_starts_again(team, start, tmp_path):
    card = stand_in_card.environment(tmp_path, lost_if=str(tmp_path / "lost"))
    added = {name: value for name, value in card.items() if os.environ.get(name) != value}
    (file := tmp_path / "a.txt").write_text("total = @")
    flags = "--model", served_checkpoint(tmp_path / "model"), "--device", "cuda", "--chunk", 8
    worker = await start("worker", "worker", "--broker", team.url, *flags, **added)

    async def completed():
        await worker.stderr.readuntil(b" on cuda.")
        return await (await start("ann", "complete", file, "--backend", team.url)).communicate()

    async with asyncio.timeout(180):
        await worker.stderr.readuntil(b"Triton is not installed")
        (lost := tmp_path / f"lost.{worker.pid}").touch()
        assert b"GPU failed" in (await completed())[1]
        lost.unlink()
        assert "🙂" in (await completed())[0].decode()


@pytest.mark.parametrize("command", ["worker", "complete", "doctor"])
async def test_a_refused_password_is_named_and_not_shown(team, start, tmp_path, command):
    arguments = {
        "worker": ("--broker", team.url, "--model", tiny_checkpoint(tmp_path / "model")),
        "complete": (__file__, "--backend", team.url),
        "doctor": ("--backend", team.url),
    }[command]
    process = await start("worker", command, *arguments, FORETYPE_MQTT_PASSWORD="hunter2")
    output = b"".join(await process.communicate())
    assert process.returncode == 1
    assert b"refused the user name or password" in output
    assert not re.search(rb"hunter2|Traceback", output)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--broker", "mqtt://ann:hunter2@localhost"], "with no credentials"),
        (["--broker", "mqtt://localhost", "--queue", "0"], "--queue must be from 1"),
        (["--broker", "mqtt://localhost", "--backend", "mqtt://localhost"], "takes no --backend"),
    ],
)
def test_a_worker_names_a_bad_flag(capsys, arguments, cause):
    assert main(["worker", *arguments]) == 1
    error = capsys.readouterr().err
    assert cause in error
    assert "hunter2" not in error
