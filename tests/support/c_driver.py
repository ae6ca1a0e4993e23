"""Builds the C program that checks the kernels with no Python."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from foretype_inference.kernels import native

SOURCES = Path(native.__file__).parent / "c"
DRIVER = Path(__file__).parents[1] / "inference" / "kernels" / "driver.c"


def build_driver(folder, compiler, flags):
    def compile_one(source):
        target = folder / f"{source.stem}.o"
        subprocess.run([compiler, *flags, f"-I{SOURCES}", "-c", source, "-o", target], check=True)
        return target

    with ThreadPoolExecutor() as threads:
        objects = list(threads.map(compile_one, [*SOURCES.glob("*.c"), DRIVER]))
    driver = folder / "driver"
    subprocess.run([compiler, *flags, *objects, "-pthread", "-lm", "-o", driver], check=True)
    return driver
