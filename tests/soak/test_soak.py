"""A short soak, and planted faults that each of its checks must find."""

import json
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from soak import checks
from soak.checks import SoakError
from soak.documents import Document
from soak.editor import INLINE, Editor
from soak.gauges import Gauges
from soak.run import Run

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it needs signals and sockets")


@pytest.fixture
def folder():
    """Not under pytest's own, where a socket's path can be too long."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        yield Path(name).resolve()


def test_a_short_seed(folder):
    report = Run(folder, requests=2500, seed=1, say=print).report()
    assert report["failure"] is None, json.dumps(report, indent=2)


def test_faults_planted_in_a_real_server_are_found(folder):
    with Editor(folder) as editor:

        def opened(path, text):
            editor.open(document := Document(f"file:///{path}", "python", text, path))
            return document

        editor.start()
        text = editor.project.read("windows.py")
        editor.audit(document := opened("lost.py", text))
        document.replace(document.floor, document.floor + 1, "x")  # and the server is not told
        with pytest.raises(SoakError, match="differs before the cursor"):
            editor.audit(document)
        with pytest.raises(SoakError, match="differs after the cursor"):
            editor.ask_by_hand(document, document.floor)

        editor.scan_files()
        editor.project.write("plain.py", editor.project.read(".env"))  # under no secret name
        with pytest.raises(SoakError, match=r"A canary is in .*index"):
            editor.client.until(editor.scan_files, "the canary to be indexed")
        with pytest.raises(SoakError, match="A canary is in a prompt"):
            editor.audit(opened("copy.py", editor.project.read(".env")))


@pytest.mark.parametrize("canary", [checks.SECRET, checks.IGNORED, checks.KEY, checks.KEY[:20]])
def test_a_canary_is_found_in_any_prompt_and_case(canary):
    prompt = {"path": checks.OPEN_IGNORED_PATH, "snippets": [{"text": canary.upper()}]}
    with pytest.raises(SoakError, match="canary"):
        checks.screened_prompt(json.dumps(prompt).encode())


def test_an_ignored_file_may_be_in_its_own_prompt_only():
    prompt = {"path": checks.OPEN_IGNORED_PATH, "prefix": checks.OPEN_IGNORED}
    checks.screened_prompt(json.dumps(prompt).encode())
    with pytest.raises(SoakError, match="canary"):
        checks.screened_prompt(json.dumps(prompt | {"path": "app.py"}).encode())


def test_a_stack_in_a_log_is_found(tmp_path):
    with pytest.raises(SoakError, match="stack"):
        checks.require_clean_file(tmp_path / "worker.log", b'KeyError in\n  File "a.py", line 1')


def test_a_doubled_missing_or_failed_reply_is_found():
    ledger = checks.Ledger()
    doubled, unasked, _ = (ledger.begin(INLINE) for _ in range(3))
    ledger.end({"id": doubled, "result": []})
    with pytest.raises(SoakError, match="second reply"):
        ledger.end({"id": doubled, "result": []})
    with pytest.raises(SoakError, match="failed"):
        ledger.end({"id": unasked, "error": {"code": checks.CANCELLED}})
    with pytest.raises(SoakError, match="no reply"):
        ledger.require_all_ended()


@pytest.mark.parametrize(
    ("pid", "megabytes", "files", "complaint"),
    [(0, 1, 0, "memory grew"), (0, 0, 1, "more files"), (1, 0, 0, "replaced")],
)
def test_growth_is_found_and_no_restart_hides_it(pid, megabytes, files, complaint):
    gauges = Gauges()
    for step in range(40):
        process = SimpleNamespace(
            pid=pid * step,
            memory_info=lambda step=step: SimpleNamespace(rss=megabytes * step * 2**20),
            num_fds=lambda step=step: files * step,
        )
        gauges.sample("server", process)
    with pytest.raises(SoakError, match=complaint):
        gauges.require_flat()
