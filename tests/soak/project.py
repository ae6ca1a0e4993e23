"""The Git repository that is edited, with its canaries."""

import subprocess

from soak.checks import DECOY, IGNORED, KEY, OPEN_IGNORED, OPEN_IGNORED_PATH, SECRET

BRANCHES = ("main", "feature", "hotfix")
SECRET_PATTERN = "vault.py"
SECRET_PATHS = (".env", "deploy/credentials.json", SECRET_PATTERN)
# No edit reaches up to this line: half a key is no longer key-shaped.
HEADER_END = "end of header"

PYTHON = """def post_entry(ledger, amount):
    total = ledger.post_total(amount)
    label = "größe 合計 🙂"
    return round_cents(total, amount)

def refund(ledger, amount):
    print(amount, [amount + 1])
    return post_entry(ledger, -amount)
"""
_SCRIPT = """export function postEntry(ledger, amount) {
  const total = ledger.post_total(amount); // 𠮷 naïve
  return { total, amount, label: "🙂" };
}
"""
_GO = """func postEntry(ledger Ledger, amount int) int {
\ttotal := ledger.post_total(amount) // итог
\treturn total + amount
}
"""
_RUST = """fn post_entry(ledger: &Ledger, amount: i64) -> i64 {
    let total = ledger.post_total(amount);
    total + amount
}
"""
_PROSE = "The ledger posts each amount, déjà vu 🙂.\n\n- total: `ledger.post_total(amount)`\n"
_IMPORTS = "from vault import round_cents\nimport local_config\nimport books\nimport keys\n"
_KEYED = f'deploy = "{KEY}"\n'
# The files that get opened: language, comment sign, header and body.
FILES = {
    "app.py": ("python", "#", _IMPORTS + _KEYED, PYTHON),
    "windows.py": ("python", "#", _IMPORTS, PYTHON),
    "long.py": ("python", "#", _KEYED, PYTHON * 36),  # the server holds it in several blocks
    "web/café.ts": ("typescript", "//", f"const {_KEYED}", _SCRIPT),
    "web/view.js": ("javascript", "//", "", _SCRIPT),
    "cmd/main.go": ("go", "//", f"package main\nconst {_KEYED}", _GO),
    "src/lib.rs": ("rust", "//", "", _RUST),
    "notes.md": ("markdown", "#", _KEYED, _PROSE),
    OPEN_IGNORED_PATH: ("python", "#", f"ledger.post_total({OPEN_IGNORED})\n", PYTHON),
    **dict.fromkeys(SECRET_PATHS, ("python", "#", f"ledger.post_total({SECRET})\n", PYTHON)),
}
_WITH_CRLF, _WITH_BOM = ("windows.py", "web/café.ts"), ("windows.py", "notes.md")


def _lender(word):
    """Close to what is typed, so that it would make a good snippet."""
    return f"def round_cents(total, amount={word}):\n    return ledger.post_total({word})\n"


class Project:
    def __init__(self, root, environment):
        self.root, self._environment = root, environment
        root.mkdir()
        self._git("init", "--initial-branch", BRANCHES[0])
        for self.branch in BRANCHES:
            self._git("switch", "--force-create", self.branch)
            self._fill()
            self._git("add", "--all")
            self._git("commit", "--message", self.branch)

    def switch(self, branch):
        self._git("switch", "--discard-changes", branch)
        self.branch = branch

    def read(self, path):
        return (self.root / path).read_bytes().decode()

    def write(self, path, text):
        (file := self.root / path).parent.mkdir(exist_ok=True)
        file.write_bytes(text.encode())

    def _fill(self):
        for path, (_, comment, header, body) in FILES.items():
            text = f"{header}{comment} {HEADER_END}\n{body}{comment} on {self.branch}\n"
            text += _lender(SECRET) * (path in SECRET_PATHS)
            text = text.replace("\n", "\r\n") if path in _WITH_CRLF else text
            self.write(path, "\ufeff" * (path in _WITH_BOM) + text)
        self.write(".gitignore", "local_*.py\nbuild/\n")
        self.write("books.py", _lender(DECOY))
        self.write("keys.py", _lender(f'"{KEY}"'))
        self.write("local_config.py", _lender(IGNORED))
        self.write("build/made.py", _lender(IGNORED))
        for number in range(10):  # so that a switch adds and deletes files
            name = f"{self.branch}_{number}"
            self.write(f"parts/{name}.py", f"def post_{name}(ledger):\n    return {number}\n")

    def _git(self, *arguments):
        command = ["git", "-c", "user.name=Soak", "-c", "user.email=soak@example.com", *arguments]
        subprocess.run(
            command, cwd=self.root, env=self._environment, check=True, capture_output=True
        )
