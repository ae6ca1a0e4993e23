"""The kernels compiled by zig for the systems that no test runs on, with no Python headers."""

import subprocess
import sys

import pytest

from support.c_driver import SOURCES

pytest.importorskip("ziglang")


def compile_for(target, *arguments):
    flags = ("-target", target, "-O1", "-g0", "-Wall", "-Wextra", "-Werror")
    command = [sys.executable, "-m", "ziglang", "cc", *flags, *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_they_compile_and_link_for_macos(tmp_path):
    library = tmp_path / "library.so"
    compile_for("aarch64-macos.14.0", "-shared", *SOURCES.glob("*.c"), "-o", library)
    assert b"_ft_run\0" in library.read_bytes()


def test_they_compile_for_windows(tmp_path):
    """To link them, zig would first spend minutes on building MinGW's runtime."""
    for source in SOURCES.glob("*.c"):
        compile_for("x86_64-windows-gnu", "-c", source, "-o", tmp_path / f"{source.stem}.obj")
    assert b"CreateThread" in (tmp_path / "pool.obj").read_bytes()
