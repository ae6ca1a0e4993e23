"""Runs one target in a process of its own, since libFuzzer never returns."""

import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

TARGETS = ("messages", "packed_weights", "gguf_header", "fitter", "framing")

# A process inherits the peak memory of the one that starts it, so a small one stands between.
_AFRESH = ("/bin/sh", "-c", '"$@"; exit $?', "sh")


@dataclass(frozen=True)
class Result:
    runs: int
    first_edges: int  # those that the seeds and any earlier campaign reach
    edges: int
    faults: list[str]


def campaign(name, folder, *flags, is_guided=True, timeout=None):
    """The inputs of faults stay in the folder, and the next campaign tries them first."""
    folder = folder.absolute() / name
    for part in ("corpus", "faults"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    for report in folder.glob("faults/*.txt"):
        report.unlink()
    with tempfile.TemporaryDirectory() as scratch, (folder / "log").open("wb") as file:
        paths = [str(Path(__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
        settings = {
            "PYTHONPATH": os.pathsep.join(paths),
            "PYTHONHASHSEED": "0",
            "OPENBLAS_NUM_THREADS": "1",
            "TOKENIZERS_PARALLELISM": "false",
            "FORETYPE_CACHE": str(Path(scratch, "cache")),
        }
        guidance = "guided" if is_guided else "blind"
        status = subprocess.run(
            [*_AFRESH, sys.executable, "-m", "fuzz.harness", name, folder, guidance, *flags],
            cwd=scratch,
            env=os.environ | settings,
            stdout=file,
            stderr=file,
            timeout=timeout,
        ).returncode
    log = (folder / "log").read_text(errors="replace")
    faults = [f"{it.with_suffix('')}\n{it.read_text()}" for it in folder.glob("faults/*.txt")]
    if status:
        faults.append(f"The fuzzer ended with status {status}:\n{log[-3000:]}")
    found = re.findall(r"^#(\d+)\s+(?:INITED|NEW|REDUCE|DONE) +(?:cov: (\d+))?", log, re.MULTILINE)
    counts = [(int(runs), int(edges or 0)) for runs, edges in found] or [(0, 0)]
    return Result(counts[-1][0], counts[0][1], counts[-1][1], faults)
