"""Ignore rules, against Git itself."""

import random
import shutil
import subprocess

import pytest

from foretype_lsp.privacy.disk import Disk
from foretype_lsp.privacy.gate import TextGate
from foretype_lsp.privacy.ignore import Ignores
from support.limits import run_capped

ROUNDS = 200
FOLDERS = ["", "a/", "b1/", "a/a/", "a/b1/", "a/b1/z/", "B/"]
NAMES = ["a.py", "z", "1.txt", "ab", "é", "a b", "#a", "!a", "[a]", "a ", "-", "A.PY", "*"]
PATHS = [folder + name for folder in FOLDERS for name in NAMES if folder + name != "a/b1/z"]
PARTS = (
    r"""
    a,a,b,1,z,.py,B,é, ,-,*,*,*,?,??,\ ,\#,\!,\*,\[a],[,],#,\,[a-c],[!a],[^z],[z-a],[]a],[a-],
    [\]-b],[[:digit:]],[[:alpha:]],[![:upper:]],[[:nothing:]],[[:space:]1],[a/],[[:a]
""".replace("\n    ", "")
    .strip()
    .split(",")
)


@pytest.fixture
def repository(tmp_path, monkeypatch):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    (tmp_path / ".config/git").mkdir(parents=True)
    root = tmp_path.resolve() / "project"
    for path in PATHS:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).touch()
    subprocess.run(["git", "init", "--quiet", "--template=", root], check=True)
    (root / ".git/info").mkdir()
    return root


def by_git(root):
    command = ["git", "check-ignore", "--stdin", "-z"]
    said = subprocess.run(command, cwd=root, input="\0".join(PATHS).encode(), capture_output=True)
    assert said.returncode in (0, 1), said.stderr
    return set(said.stdout.decode().split("\0")) - {""}


def by_us(root):
    ignores = Ignores([root])
    return {path for path in PATHS if ignores.has(root / path)}


def random_rules(rng):
    def name():
        text = "".join(rng.choices(PARTS, k=rng.choice([1, 1, 2, 3])))
        # Git's own versions differ on two stars that follow other text.
        return "**" if rng.random() < 0.15 else text.replace("***", "*").replace("**", "*")

    def line():
        names = "/".join(name() for _ in range(rng.choice([1, 1, 1, 2, 3])))
        return rng.choice(["", "", "", "!", "/", "!/"]) + names + rng.choice(["", "", "", "/", " "])

    lines = [line() for _ in range(rng.randrange(5))]
    return (rng.choice(["", "\ufeff"]) + rng.choice(["\n", "\r\n"]).join(lines)).encode()


def test_random_rules_get_gits_verdict(repository):
    rng, counts = random.Random(0), set()
    places = (".gitignore", "a/.gitignore", ".git/info/exclude", "../.config/git/ignore")
    for _ in range(ROUNDS):
        rules = {place: random_rules(rng) for place in places}
        for place, content in rules.items():
            (repository / place).write_bytes(content)
        expected = by_git(repository)
        assert by_us(repository) == expected, rules
        counts.add(len(expected))
    assert len(counts) > 20


@pytest.mark.parametrize(
    "rules",
    [
        "*\n!*/\n!*.py\n",
        "".join(f"build/output-{n}.o\n" for n in range(40_000)) + "a.py\n",
        "[z-a]\nab\n",
    ],
    ids=["allow-list", "long", "backward range"],
)
def test_rules_that_people_write(repository, rules):
    (repository / ".gitignore").write_text(rules)
    assert set() < by_us(repository) == by_git(repository) < set(PATHS)


def test_gits_own_settings_count(repository):
    home = repository.parent
    (home / ".gitconfig").write_text("[include]\npath = more\n")
    (home / "more").write_text("[core]\nexcludesFile = ~/mine\nignoreCase = true\n")
    (home / "mine").write_text("a.py\n")
    assert {"a.py", "A.PY"} < by_us(repository) == by_git(repository)


@pytest.mark.parametrize(
    ("rules", "limit"),
    [("#" * 5_000_000, "4 MiB"), ("*?" * 501, "1,000 bytes")],
    ids=["file", "line"],
)
def test_rules_past_a_limit_hold_their_files_back(repository, caplog, rules, limit):
    (repository / "a/.gitignore").write_text(rules)
    disk = Disk([repository], TextGate())
    assert [disk.lends(repository / path) for path in ("a.py", "a/a.py")] == [True, False]
    assert f"limit of {limit}" in caplog.text


def test_no_pattern_takes_long(repository):
    lines = ["*?" * 20 + "#", "*?" * 400 + "[#]", "**/?/" * 100 + "[#]", "[" * 900, "[[:" * 300]
    (repository / ".gitignore").write_text("\n".join(lines))
    program = f"""
from pathlib import Path
from foretype_lsp.privacy.ignore import Ignores
from foretype_lsp.privacy.names import is_secret_name
root = Path({str(repository)!r})
for name in ("#" + "a" * 200, "a/" * 100 + "b"):
    assert not Ignores([root]).has(root / name)
    assert not is_secret_name(name, {tuple(lines)!r})
"""
    done = run_capped("-c", program)
    assert done.returncode == 0, done.stderr  # the cap kills without a word
