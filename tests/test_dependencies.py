"""The systems that the README names, against uv's resolver. Nothing is installed."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

uv = pytest.importorskip("uv")

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
SYSTEMS = [
    "x86_64-manylinux_2_28",
    "aarch64-manylinux_2_28",
    "aarch64-apple-darwin",
    "x86_64-pc-windows-msvc",
]


def resolve(system, python, macos="14.0"):
    """With wheels alone, so that nobody needs a compiler."""
    target = ("--python-platform", system, "--python-version", python, "--python", sys.executable)
    return subprocess.run(
        [uv.find_uv_bin(), "pip", "compile", "-", "--only-binary", ":all:", *target],
        input="\n".join(PROJECT["dependencies"]),
        env={**os.environ, "MACOSX_DEPLOYMENT_TARGET": macos, "UV_PYTHON_DOWNLOADS": "never"},
        capture_output=True,
        text=True,
        timeout=300,
    )


@pytest.mark.parametrize("python", ["3.11", "3.12", "3.13", "3.14"])
@pytest.mark.parametrize("system", SYSTEMS)
def test_every_dependency_has_a_wheel(system, python):
    done = resolve(system, python)
    assert done.returncode == 0, done.stderr
    assert "\ntorch==" in done.stdout


def test_an_old_macos_gets_the_last_torch_that_is_built_for_it():
    assert "\ntorch==2.11." in resolve("aarch64-apple-darwin", "3.12", macos="13.0").stdout


def test_an_intel_mac_has_no_torch():
    done = resolve("x86_64-apple-darwin", "3.12")
    assert done.returncode == 1
    assert "Wheels are available for `torch`" in done.stderr
