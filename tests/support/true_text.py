"""Holes in real files, where the model answers with the text that was cut out.

Run as a program with a folder and a number of holes, it prints each language's result.
"""

import asyncio
import random
import re
import sys
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from foretype_lsp.syntax.languages import language_of
from support.cases import Model, complete

_PAIRS = {"(": ")", "[": "]", "{": "}", '"': '"', "'": "'"}
_TOKEN = re.compile(r" ?\w+|\s+|.")


class Hole(NamedTuple):
    path: str
    before: str
    truth: str  # the rest of the line
    paired: str  # the closers that an editor put after the cursor
    after: str


def files_by_language(folder):
    """Those that people wrote: of a usual size, and with no very long line."""
    found = defaultdict(list)
    for file in sorted(Path(folder).rglob("*")):
        name = language_of(file.name).name
        if name != "unknown" and not file.is_symlink() and 200 < file.stat().st_size < 200_000:
            text = file.read_text("utf-8-sig", "replace") if file.is_file() else "\0"
            if not re.search(r"[\0-\x08\x0b-\x1f]|^.{300}", text, re.MULTILINE):
                found[name].append((file, text))
    return found


def holes(files, count, seed):
    """Every second one has its line's open brackets and quote closed after the cursor."""
    chance = random.Random(seed)
    for number in range(count):
        for _ in range(200):
            file, text = chance.choice(files)
            line = chance.choice([*re.finditer(r"(?m)^[ \t]*(\S.*)", text)])
            at = chance.randrange(line.start(1), line.start(1) + len(line[1].rstrip()))
            truth = text[at : line.end()].rstrip()
            paired = open_pairs(text[line.start() : at], truth) if number % 2 else ""
            if paired or not number % 2:
                break
        yield Hole(file.name, text[:at], truth, paired, text[line.end() :])


def open_pairs(typed, truth):
    closers = []
    for character in re.sub(r"\\.", "", typed):
        if closers and character == closers[-1]:
            closers.pop()
        elif character in _PAIRS and not (closers and closers[-1] in "\"'"):
            closers.append(_PAIRS[character])
    paired = "".join(reversed(closers))
    return paired if re.search(".*".join(map(re.escape, paired)), truth) else ""


async def outcome(hole, may_replace=False):
    """Whether the line comes "whole", "short" or "altered"; and the suggestion."""
    model = Model(_TOKEN.findall(hole.truth + hole.after[:400]), "limit")
    marked = f"{hole.before}▮{hole.paired}{hole.after}"
    options = {"invoked": True, "may_replace": may_replace, "without": ["second-try"]}
    shown = await complete(marked, model, path=hole.path, **options)
    true, kept = hole.truth + hole.after, hole.paired[shown.replaced :]
    if not true.startswith(shown.text):
        return "altered", shown
    # An insertion can reach as far as the first of the editor's closers.
    left = hole.truth[len(shown.text) :]
    is_whole = left.lstrip().startswith(kept[0]) if kept else not left
    return "whole" if is_whole else "short", shown


async def main(folder, count, *names):
    for name, files in sorted(files_by_language(folder).items()):
        if not names or name in names:
            tally = dict.fromkeys(("whole", "short", "altered"), 0)
            for hole in holes(files, int(count), seed=name):
                result, shown = await outcome(hole)
                tally[result] += 1
                if result != "whole" and names:
                    line = hole.before.rpartition("\n")[2]
                    print(f"  {hole.path} {line + '▮' + hole.paired!r} {hole.truth!r}", end=" ")
                    print(repr(shown.text), shown.reason)
            print(f"{name}: {len(files)} files, {tally}")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
