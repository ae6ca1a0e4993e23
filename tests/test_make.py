"""How `make` sets up .venv, with a stand-in for Python."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.newcomer import program, write_script


@pytest.fixture
def demo(tmp_path):
    """Runs `make demo` with a python3 whose environments give this status to every command."""
    shutil.copy(Path(__file__).parents[1] / "Makefile", tmp_path)
    for name in ("vendor", "path"):
        (tmp_path / name).mkdir()
    for name in ("pyproject.toml", "setup.py", "vendor/constraints.txt"):
        (tmp_path / name).touch()

    def run(status):
        inner = write_script(tmp_path / "inner", f"exit {status}")
        copies = "; ".join(f"cp '{inner}' $3/bin/{name}" for name in ("python", "python3"))
        write_script(tmp_path / "path/python3", f"mkdir -p $3/bin; {copies}")
        path = os.pathsep.join([str(tmp_path / "path"), os.defpath])
        done = subprocess.run([program("make"), "demo"], cwd=tmp_path, env={"PATH": path})
        return done.returncode == 0

    return run


def test_a_failed_first_run_does_not_spoil_the_next(demo):
    assert not demo(status=1)
    assert demo(status=0)


def test_an_environment_that_once_worked_outlives_a_failure(demo, tmp_path):
    assert demo(status=0)
    (tmp_path / ".venv/.installed").unlink()
    offline = write_script(tmp_path / ".venv/bin/python", "exit 3")
    assert not demo(status=0)
    assert not demo(status=0)
    assert "exit 3" in offline.read_text()
