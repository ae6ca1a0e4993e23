"""Headless Neovim's built-in client, the real server and real weights."""

import json
import os
import subprocess
from pathlib import Path

from foretype_instruments.client import SERVE
from support.neovim import find_neovim

BEFORE = """\
# Café 🙂
class Point:
    def __init__(self, x, y, height):
        self.x = x
        self.y = y
"""


def test_type_see_accept_and_save(smollm2, tmp_path):
    nvim = find_neovim()
    file = tmp_path / "point.py"
    file.write_text(BEFORE, encoding="utf-8", newline="\r\n")
    job = {
        "cmd": [*SERVE, "--model", str(smollm2), "--deadline", "0"],
        "file": str(file),
        # Long enough to show as a first part, however unsure the model is of the line's end.
        "keys": "Goself.height",
    }
    result = subprocess.run(
        [nvim, "--clean", "--headless", "-n", "-S", Path(__file__).with_name("builtin_client.lua")],
        env={**os.environ, "FORETYPE_TEST_JOB": json.dumps(job), "XDG_STATE_HOME": str(tmp_path)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout == " = height"
    expected = BEFORE + "        self.height = height\n"
    assert file.read_bytes().decode() == expected.replace("\n", "\r\n")
