"""The C kernels under AddressSanitizer and UndefinedBehaviorSanitizer, through driver.c.

The Python tests take minutes under the first, so `make asan` runs those.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.c_driver import build_driver
from support.kernel_sets import NATIVE_SETS


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs Linux and GCC")
def test_make_asan_would_catch_an_overrun_of_one_of_our_buffers():
    command = [sys.executable, Path(__file__).with_name("under_asan.py"), "--overrun"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode
    assert "heap-buffer-overflow" in done.stderr and "in embed_task" in done.stderr


@pytest.mark.skipif(sys.platform == "win32" or not shutil.which("cc"), reason="needs GCC or Clang")
def test_every_set_is_right_and_clean_under_the_sanitizers(tmp_path):
    flags = (
        "-Og",
        "-g1",
        "-fsanitize=address,undefined,float-cast-overflow",
        "-fno-sanitize-recover",
    )
    done = subprocess.run([build_driver(tmp_path, "cc", flags)], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.split() == NATIVE_SETS
