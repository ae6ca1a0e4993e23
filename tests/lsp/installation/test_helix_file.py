"""What `foretype setup helix` does to a user's languages.toml."""

import tomllib

import pytest

from foretype_lsp.cli.main import main
from foretype_lsp.installation import helix

HEALTH = """case $2 in
    python) printf 'Configured language servers:\\n  \\033[9m✘\\033[39m ty: no\\n  ✓ ruff: /r\\n';;
    go) printf 'Configured language servers:\\n  ✓ gopls: /g\\n';;
    make) echo 'Configured language servers: None';;
    *) echo "Language '$2' not found";;
esac"""
OWN = """\
# Mine, é
[[language]]
name = "go"
language-servers = [
  { name = "mine", except-features = ["format"] },  # why
]

# About my server
[language-server.mine]
command = '''
[[language]]
'''

[[language]]
name = "python"  # a snake

[language.formatter]
command = "black"
# The end"""


@pytest.fixture
def file(user, release):
    user.add_program("hx", HEALTH)
    helix.languages_file().parent.mkdir(parents=True)
    return helix.languages_file()


def lists(file):
    languages = tomllib.loads(file.read_text("utf-8-sig"))["language"]
    return {it["name"]: it["language-servers"] for it in languages}


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_the_users_text_stays_in_order(file, user, encoding, newline):
    (linked := user.home / "dotfile").write_text(OWN, encoding, newline=newline)
    file.symlink_to(linked)
    before = file.read_bytes()
    assert main(["setup", "helix"]) == 0
    assert lists(linked) == {
        "go": [{"name": "mine", "except-features": ["format"]}, "foretype"],
        "python": ["ty", "ruff", "foretype"],
        "make": ["foretype"],
    }
    after = file.read_bytes()
    lines = iter(after.splitlines())
    assert all(line in lines for line in before.splitlines())
    assert after.count(b"\n") == after.count(newline.encode())
    assert file.with_name("languages.toml.1.bak").read_bytes() == before
    files = user.files()
    assert main(["setup", "helix"]) == 0
    assert user.files() == files


@pytest.mark.parametrize(
    "server",
    [
        '[language-server.foretype]\ncommand = "foretype"\nargs = ["serve", "--index=no"]\n',
        '[language-server]\nforetype = {command = "foretype", args = ["serve", "--index=no"]}\n',
        'language-server.foretype.command = "x"\nlanguage-server.foretype.args = ["serve", "--index=no"]\n',  # noqa: E501
    ],
)
def test_a_later_run_keeps_the_users_flags_and_languages(file, user, server):
    file.write_text(server + '[[language]]\nname = "go"\nlanguage-servers = ["foretype"]\n')
    assert main(["setup", "helix"]) == 0
    assert lists(file) == {"go": ["foretype"]}
    assert tomllib.loads(file.read_text("utf-8"))["language-server"]["foretype"] == {
        "command": str(user.python),
        "args": ["-P", "-m", "foretype_lsp", "serve", "--index=no"],
    }


@pytest.mark.parametrize(
    "content", [b"[[language", b"# \xff", b"language = 3", b'language = [{name = "go"}]']
)
def test_a_file_that_cannot_be_merged_is_left_alone(file, user, content, capsys):
    file.write_bytes(content)
    before = user.files()
    assert main(["setup", "helix"]) == 1
    assert "left as it is" in capsys.readouterr().err
    assert user.files() == before


@pytest.mark.parametrize("script", [None, "echo a hex viewer"])
def test_nothing_is_written_unless_helix_names_its_servers(file, user, script):
    user.add_program("hx", script) if script else (user.bin / "hx").unlink()
    assert main(["setup", "helix"]) == 1
    assert not file.exists()
