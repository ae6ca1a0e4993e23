import io
import json
import sys
from dataclasses import replace

import pytest

from foretype_instruments.client import SERVE
from foretype_instruments.demo import demo
from foretype_lsp.cli import complete
from foretype_lsp.cli.complete import cursor_at
from foretype_lsp.cli.main import main
from support.scripted import ScriptedBackend


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.py").write_bytes("\ufeffimport os\r\né\x0c = 1\r\nimport nump".encode())
    (tmp_path / "wide.py").write_bytes("import os".encode("utf-16"))


@pytest.mark.usefixtures("file")
@pytest.mark.parametrize(
    ("place", "offset"),
    [("a.py", 28), ("a.py:1", 9), ("a.py:2:1", 10), ("a.py:2:3", 12), ("a.py:2:99", 16)],
)
def test_places_count_from_one(place, offset):
    cursor = cursor_at(place)
    assert cursor.text == "import os\né\x0c = 1\nimport nump"
    assert (cursor.offset, cursor.path) == (offset, "a.py")


@pytest.mark.usefixtures("file")
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.py"], "Cannot read missing.py"),
        (["."], "Cannot read ."),
        (["wide.py"], "wide.py is binary or UTF-16"),
        (["a.py:0"], "no line 0"),
        (["a.py:4"], "no line 4"),
        (["a.py:1:0"], "no column 0"),
        (["a.py", "--threads", "lots"], "threads in the command line"),
        (["a.py", "--model", "./nowhere"], "nowhere"),
    ],
)
def test_bad_input_gets_one_sentence(arguments, cause, capsys):
    assert main(["complete", *arguments]) == 1
    out, err = capsys.readouterr()
    assert out == ""
    assert cause in err
    assert err.count("\n") == 1


@pytest.mark.usefixtures("file")
def test_complete_with_real_weights(smollm2, capsys):
    assert main(["complete", "a.py", "--json", "--model", str(smollm2)]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["text"].startswith("y")
    assert result["prompt_tokens"] > result["reused_tokens"] == 0
    assert result["output_tokens"] > 0
    assert {"model", "kernels", "weights", "total_ms"} <= set(result)


@pytest.mark.usefixtures("file")
@pytest.mark.parametrize(("worker_pid", "said"), [(None, "A note.\n"), (7, "")])
def test_the_notes_of_an_editors_worker_are_not_repeated(monkeypatch, capsys, worker_pid, said):
    class Backend(ScriptedBackend):
        async def ready(self):
            return replace(await super().ready(), worker_pid=worker_pid)

    monkeypatch.setattr(complete, "for_command", lambda *given, join: Backend(["y"]))
    assert main(["complete", "a.py", "--json"]) == 0
    assert capsys.readouterr().err == said


def test_output_is_utf8_whatever_the_pipe_was_opened_with(monkeypatch):
    monkeypatch.setattr(sys, "stdout", pipe := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    monkeypatch.setattr(complete, "run", lambda args: print("名前", end="", flush=True) or 0)
    assert main(["complete", "a.py"]) == 0
    assert pipe.buffer.getvalue() == "名前".encode()


async def test_the_demo_shows_real_suggestions(granite, capsys):
    await demo([*SERVE, "--model", "granite-350m"])
    shown = capsys.readouterr().out
    assert "return sum(«item.quantity for item in items)»" in shown
    assert "def che«apest_item(" in shown, "only the text below the cursor has this name"
    assert "«»" not in shown, "each pause has a suggestion"
