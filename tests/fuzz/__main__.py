"""Fuzzes what Foretype parses itself. `make fuzz` runs this, with tests/ on Python's path."""

import argparse
import sys
from pathlib import Path

from fuzz.campaign import TARGETS, campaign

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("targets", nargs="*", default=TARGETS, help=", ".join(TARGETS))
parser.add_argument("--seconds", type=int, default=60, help="for each target")
parser.add_argument("--folder", type=Path, default=Path("build/fuzz"), help="keeps the inputs")
options, has_failed = parser.parse_args(), False
for name in options.targets:
    # The clock's limit is for a hang in C, which the limit on processor time cannot interrupt.
    result = campaign(name, options.folder, f"-max_total_time={options.seconds}", "-timeout=120")
    print(
        f"{name}: {result.runs} runs, {result.first_edges} edges at first and {result.edges} "
        f"at last, {len(result.faults)} faults",
        *result.faults,
        sep="\n",
        flush=True,
    )
    has_failed |= bool(result.faults)
sys.exit(has_failed)
