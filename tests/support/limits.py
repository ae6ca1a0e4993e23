"""Programs run under a cap on memory and on processor time, which a runaway would pass."""

import subprocess
import sys

# The shell sets the caps and then becomes the program.
CAPPED = ("/bin/sh", "-c", 'ulimit -v 1500000; ulimit -t 30; exec "$@"', "sh")


def run_capped(*arguments, **options):
    command = [*CAPPED, sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
