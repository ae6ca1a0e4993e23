"""What the `recent-edits` source adds, which holes in finished files cannot show.

python tests/lsp/evaluation/bench_recent_edits.py COMMITS COUNT

Each commit of the report half is replayed. The first line of each later step is a hole, from a
random character of its new text. The model is asked only where the source changes the prompt.
"""

import asyncio
import random
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from foretype_lsp.cli.backends import for_command
from foretype_lsp.completion.completer import Completer
from foretype_lsp.completion.context.project import Project
from foretype_lsp.completion.context.sources import SOURCES
from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.evaluation.commits import commits_in
from foretype_lsp.evaluation.edit_replay import moments
from foretype_lsp.evaluation.scores import mean
from foretype_lsp.evaluation.sources import in_split
from foretype_lsp.settings import Settings

SETTINGS = Settings(model="granite-350m", weights="int8", token_budget=1024, threads=1, deadline=0)
SOURCE = "recent-edits"


def holes(folder, chance):
    for commit in filter(lambda it: in_split(it.name, "report"), commits_in(folder, ())):
        for moment in moments(commit):
            step = moment.later[0] if moment.later else None
            line = step.new[0].rstrip() if step and step.new else ""
            first = max(step.smallest()[0], len(line) - len(line.lstrip())) if line else 0
            if first < len(line) and not line.lstrip().startswith(("#", "//", "*")):
                lines, row = moment.cursor.text.split("\n"), step.row + moment.shift
                column = chance.randrange(first, len(line))
                before = "".join(f"{it}\n" for it in lines[:row]) + line[:column]
                after = "\n" + "".join(step.new[1:]) + "\n".join(lines[row + len(step.old) :])
                cursor = Cursor(before + after, len(before), commit.path, invoked=True)
                yield cursor, line[column:], moment.history.patches


async def main(folder, count):
    chance, backend = random.Random(0), for_command(SETTINGS, lambda state: None)
    every, pairs, seen = list(holes(Path(folder), chance)), [], 0
    chance.shuffle(every)
    for cursor, truth, edits in every:
        seen += 1
        with closing(Project([])) as project:
            project.history.patches = tuple(replace(it, document=cursor.name) for it in edits)
            lists = [[it for name, it in SOURCES.items() if name != off] for off in ("", SOURCE)]
            chosen = [await project.select(cursor, it, 1024, infills=True) for it in lists]
            if chosen[0].snippets != chosen[1].snippets:
                both = (
                    Completer(backend, SETTINGS, project, frozenset([it])) for it in ("", SOURCE)
                )
                texts = [(await it.complete(cursor)).text for it in both]
                pairs.append([it.partition("\n")[0].rstrip() == truth for it in texts])
        if len(pairs) == int(count):
            break
    await backend.close()
    print(f"It changed the prompt at {len(pairs)} of {seen} holes. Exact there, with and without:")
    print(*map(sum, zip(*pairs, strict=True)), mean([a - b for a, b in pairs], least=-1))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
