"""What one Tab does to a file's syntax, by each language's own parser. Nothing is run.

PYTHONPATH=tests python tests/lsp/evaluation/bench_syntax.py FOLDER report 200 ANSWERS

FOLDER is a copy of `.tools/sources` outside the repository, since ignored files are not read.
"""

import asyncio
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from itertools import islice
from pathlib import Path

from foretype_instruments.evaluation.holes import cut_holes
from foretype_instruments.evaluation.recording import Answers, RecordingBackend
from foretype_instruments.evaluation.sources import find_sources
from foretype_lsp.cli.backends import for_command
from foretype_lsp.completion.completer import Completer
from foretype_lsp.settings import Settings
from support.true_text import open_pairs

SETTINGS = Settings(model="granite-350m", weights="int8", token_budget=256, threads=1, deadline=0)
TYPESCRIPT = Path(__file__).parents[3] / "editors/vscode/node_modules/typescript"
TSC = f"""const [, file] = process.argv, ts = require({str(TYPESCRIPT)!r});
process.exit(+!!ts.createSourceFile(file, ts.sys.readFile(file), 99).parseDiagnostics.length)"""
PARSERS = {
    "python": [sys.executable, "-m", "ast"],
    "javascript": ["node", "--check"],
    "typescript": ["node", "--eval", TSC],
    "go": ["gofmt", "-e"],
    "rust": ["sh", "-c", 'rustfmt --edition 2021 < "$0"'],
    "java": ["javac", "-XDshould-stop.ifNoError=PARSE", "-XDshould-stop.ifError=PARSE"],
    "ruby": ["ruby", "-c"],
    "php": ["php", "-l"],
    "lua": ["luac", "-p"],
    "shell": ["bash", "-n"],
}


def parses(hole, text):
    name = Path(hole.cursor.path).name
    with tempfile.TemporaryDirectory() as folder:
        # Node checks a `.js` file that has an `import` only if it is named as a module.
        is_module = hole.language == "javascript" and ("\nimport " in text or "\nexport " in text)
        (file := Path(folder, name + ".mjs" * is_module)).write_text(text, encoding="utf-8")
        done = subprocess.run([*PARSERS[hole.language], file], capture_output=True, timeout=60)
    return done.returncode == 0


async def outcome(backend, hole, is_paired):
    cursor = hole.cursor
    before, after = cursor.text[: cursor.offset], cursor.text[cursor.offset :]
    typed = before.rpartition("\n")[2]
    paired = open_pairs(typed, hole.truth) * is_paired
    cursor = replace(cursor, text=before + paired + after, may_replace=True)
    shown = await Completer(backend, SETTINGS).complete(cursor)
    if not shown.text:
        return "silent"
    if parses(hole, before + shown.text + paired[shown.replaced :] + after):
        return "parses"
    if not parses(hole, hole.filled(hole.truth)):
        return "not judged"
    if parses(hole, cursor.text):
        result = "breaks the file"
    elif hole.truth.startswith(shown.text):
        return "unfinished and right"
    else:
        result = "unfinished and wrong"
    print(f"  {result}: {hole.name} {typed.strip() + '▮' + paired!r} {shown.text!r} {hole.truth!r}")
    return result


async def main(folder, split, count, answers):
    backend = RecordingBackend(for_command(SETTINGS, lambda state: None), Answers(Path(answers)))
    sources, total = find_sources([Path(folder)]), Counter()
    for language in PARSERS:
        own = [it for it in sources if it.language == language]
        holes = islice(cut_holes(own, "rest", cross_file=False, split=split, seed=0), int(count))
        tally = Counter([await outcome(backend, hole, n % 2) for n, hole in enumerate(holes)])
        print(language, dict(tally), flush=True)
        total += tally
    await backend.close()
    print("all", dict(total))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
