"""How many suggestions have a name that does not exist, by each language's own checker.

python tests/lsp/evaluation/bench_names.py DETAILS REPOSITORY...

DETAILS is from `foretype eval --details`. It needs `pyright` and `go` on the path. Nothing is run.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

HERE = Path(__file__).parent
TSC = HERE.parents[2] / "editors/vscode/node_modules/.bin/tsc"
TSC_FLAGS = ["--skipLibCheck", "--target", "esnext", "--module", "preserve", "--jsx", "preserve"]
MEMBER = re.compile(
    r"Cannot access attribute|not a known attribute|unknown import symbol|TS2(?:339|551|305|724)"
    r"|has no field or method|not declared by package|undefined: \w+\.\w+|unknown field"
)
BARE = re.compile(r'" is not defined|TS2(?:304|552)|undeclared name|undefined: \w+$')


def pyright(root, files):
    said = subprocess.run(["pyright", "--outputjson", *files], cwd=root, capture_output=True).stdout
    for it in json.loads(said)["generalDiagnostics"]:
        start = it["range"]["start"]
        yield Path(it["file"]), start["line"] + 1, start["character"] + 1, it["message"]


def tsc(root, files):
    """Its command line reports no type error beside a syntax error, so this asks the library."""
    program = f"""const ts = require({str(TSC.parents[1] / "typescript")!r});
    const files = process.argv.slice(1), {{options}} = ts.parseCommandLine({TSC_FLAGS});
    const all = ts.createProgram(files, options);
    const errorsIn = (name) => all.getSemanticDiagnostics(all.getSourceFile(name));
    for (const name of files) for (const it of errorsIn(name)) {{
      const at = it.file.getLineAndCharacterOfPosition(it.start);
      const said = ts.flattenDiagnosticMessageText(it.messageText, " ");
      console.log(`${{name}}:${{at.line + 1}}:${{at.character + 1}}: TS${{it.code}} ${{said}}`);
    }}"""
    return _errors(["node", "--eval", program, *files], root)


def go(root, files):
    return _errors(["go", "run", HERE / "check_names.go", "--", root, *files], HERE)


def _errors(command, folder):
    said = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=True).stdout
    for file, row, column, message in re.findall(r"(?m)^(.+?):(\d+):(\d+): (.*)", said):
        yield Path(file), int(row), int(column), message


def judge(root, holes):
    """Each suggestion is written into a copy of its file, beside the file."""
    places, originals = {}, set()
    for number, (hole, how) in enumerate(holes):
        path, row, column = hole["hole"].rsplit(":", 2)
        file, row, column = root / path, int(row), int(column)
        lines = file.read_text(encoding="utf-8").split("\n")
        line = hole[how].partition("\n")[0]
        # The lines below may need the bracket that the true line left open.
        opener = re.search(r"[({\[]*$", hole["truth"])[0] * (line.rstrip()[-1:] not in "({[")
        lines[row - 1] = hole["before"] + line + opener
        copy = file.with_name(f"zz{number}_{file.name}")
        copy.write_text("\n".join(lines), encoding="utf-8")
        places[copy] = file, row, range(column, column + len(line)), hole, how
        originals.add(file)
    check = {"python": pyright, "go": go}.get(holes[0][0]["language"], tsc)
    errors = list(check(root, [*places, *originals]))
    known = {(file, message) for file, _, _, message in errors}
    for copy, row, column, message in errors:
        file, hole_row, span, hole, how = places.get(copy, (None, 0, (), None, None))
        if row == hole_row and (file, message) not in known:
            line = hole["before"] + hole[how]
            end = column + len(re.match(r"[\w$.]*", line[column - 1 :])[0]) - 1
            kind = "member" if MEMBER.search(message) else BARE.search(message) and "bare name"
            if kind and span.start <= end and column < span.stop:
                yield hole["language"], how, kind, hole["hole"], hole[how].partition("\n")[0]


def main(details, *roots):
    holes = [json.loads(line) for line in Path(details).read_text(encoding="utf-8").splitlines()]
    shown = Counter(
        (it["language"], how) for it in holes for how in ("automatic", "invoked") if it[how]
    )
    found = set()
    for root in map(Path, roots):
        own = [it for it in holes if _is_in(it, root)]
        wrong = [
            (it, how)
            for it in own
            for how in ("automatic", "invoked")
            if not it["truth"].startswith(it[how].partition("\n")[0])
        ]
        with tempfile.TemporaryDirectory() as folder:
            copy = shutil.copytree(root, Path(folder, "copy"), ignore_dangling_symlinks=True)
            found.update(judge(copy, wrong) if wrong else ())
    print(*sorted(found), sep="\n", file=sys.stderr)
    counts = Counter(it[:3] for it in found)
    for key, total in sorted(shown.items()):
        print(*key, total, {kind: counts[*key, kind] for kind in ("member", "bare name")})


def _is_in(hole, root):
    file = root / hole["hole"].rsplit(":", 2)[0]
    return file.is_file() and hole["before"] + hole["truth"] in file.read_text(encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
