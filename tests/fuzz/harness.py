"""The fuzzing process: it holds a target to its bounds, and goes on after a fault.

A target is a module with `seeds()` and `check(data)`, which raises if a promise is broken.
It may have a `mutate`, and the `LONGEST` input in bytes. Its working folder is a scratch one.
"""

import importlib
import random
import resource
import signal
import sys
import traceback
from contextlib import nullcontext
from pathlib import Path

import atheris

MOST_SECONDS = 5  # of processor time for one input, which a loaded machine does not lengthen
MOST_GROWTH = 64 * 2**10  # KiB that one input may add to the peak of memory


class OutOfTime(BaseException):
    """No Exception, so that the product cannot take it for a refusal."""


def out_of_time(*_):
    raise OutOfTime


def peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


@atheris.instrument_func
def one_edge():
    """libFuzzer gives up on a program that has none, as a blind campaign would be."""


def within_bounds(check, data):
    before = peak()
    signal.setitimer(signal.ITIMER_VIRTUAL, MOST_SECONDS)
    try:
        check(data)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    assert peak() - before < MOST_GROWTH, "one input took too much memory"


def main(name, folder, guidance, *flags):
    folder, shortest = Path(folder), {}
    ours = ["foretype_inference", "foretype_lsp", *["fuzz"] * (name == "planted")]
    with atheris.instrument_imports(include=ours) if guidance == "guided" else nullcontext():
        target = importlib.import_module(f"fuzz.targets.{name}")
    Path("seeds").mkdir()
    for number, seed in enumerate(seeds := list(target.seeds())):
        Path("seeds", str(number)).write_bytes(seed)

    def run(data):
        one_edge()
        try:
            within_bounds(target.check, data)
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # a panic in the tokenizers library is no Exception
            frames = traceback.extract_tb(error.__traceback__)
            last = [it for it in frames if "site-packages" not in it.filename][-1]
            kind = f"{type(error).__name__}-{Path(last.filename).stem}-{last.lineno}"
            if len(data) < shortest.get(kind, sys.maxsize):
                shortest[kind], report = len(data), traceback.format_exc(-4, chain=False)
                (folder / "faults" / kind).write_bytes(data)
                (folder / "faults" / f"{kind}.txt").write_text(
                    f"{data[:400]!r}\n{report}", errors="backslashreplace"
                )

    def mutate(data, longest, seed):
        rng = random.Random(seed)
        # Most of a corpus is refused early, so a change to it never reaches the later checks.
        data = rng.choice(seeds)[:longest] if rng.random() < 0.25 else data
        changed = hasattr(target, "mutate") and rng.random() < 0.6 and target.mutate(data, rng)
        return changed if changed and len(changed) <= longest else atheris.Mutate(data, longest)

    signal.signal(signal.SIGVTALRM, out_of_time)
    options = (
        f"-max_len={getattr(target, 'LONGEST', 4096)}",
        f"-artifact_prefix={folder}/faults/",
        "-reload=0",  # it goes by the clock
        "-rss_limit_mb=1024",
    )
    corpora = map(str, (folder / "corpus", folder / "faults", "seeds"))
    atheris.Setup([name, *options, *flags, *corpora], run, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
