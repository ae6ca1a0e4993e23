"""Runs seeded requests and faults through the real server and worker.

The seed fixes the dice. Timing decides which suggestions come to be accepted, so two runs drift.
"""

import argparse
import json
import shutil
import signal
import sys
import tempfile
from functools import partial
from pathlib import Path

from soak.run import Run


def table(report):
    requests, seconds = report["requests"], report["seconds"]
    pace = 1000 * seconds / max(requests, 1)
    lines = [f"Seed {report['seed']}: {requests:,} requests in {seconds} s, {pace:.2f} ms each"]
    for title in ("endings", "usage", "deeds", "faults", "evidence"):
        lines += ["", title.capitalize()]
        lines += [f"  {name:<48}{count:>14,}" for name, count in report[title].items()]
    lines += ["", f"{'Process':<12}{'MB early':>10}{'late':>8}{'Files early':>14}{'late':>6}"]
    row = "  {:<10}{early_megabytes:>10}{late_megabytes:>8}{early_files:>14}{late_files:>6}"
    lines += [row.format(name, **it) for name, it in report["processes"].items()]
    return "\n".join(
        [*lines, "", f"FAILED. {report['failure']}" if report["failure"] else "Passed."]
    )


def main():
    parser = argparse.ArgumentParser(prog="python -m soak", description=__doc__)
    parser.add_argument("--requests", type=int, default=1_000_000, help="at least this many")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    args = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # leave no frozen process behind
    folder, say = Path(tempfile.mkdtemp(prefix="soak")).resolve(), partial(print, file=sys.stderr)
    report = Run(folder, args.requests, args.seed, say).report()
    print(json.dumps(report, indent=2) if args.json else table(report))
    if report["failure"]:
        say(f"The logs and the repository are kept in {folder}.")
        return 1
    shutil.rmtree(folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())
