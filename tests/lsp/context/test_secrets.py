"""What is secret, and what is never read from disk."""

import pytest

from foretype_lsp.privacy.names import is_secret_name as is_secret
from foretype_lsp.settings import Settings

DEFINITION = "def levy(canary):\n"
USE = "from lib.tax import levy\nlevy(▮"


@pytest.mark.parametrize(
    "path",
    [
        *(".env", "app/.env.production", ".envrc", "prod.env", "C:\\app\\.ENV", ".env.bak"),
        *("tls/server.key", "cert.pem~", "id_ed25519", "/home/me/.ssh/config", ".aws/config"),
        *("credentials", ".git-credentials", "client_secret_1.json", "secrets.yaml", ".npmrc"),
        *("credentials (1).json", "secrets copy.yaml", "secrets2.yaml", "clientSecret.json"),
        *("server copy 2.p12", "a.p12.bak", "Copy of .netrc", "id_rsa (1)", "#.env#", "key.pem.1"),
        *("credentials_old", ".netrc.txt", "kubeconfig-prod", "api_keys.json", "prod.env.json"),
        *("untitled:.env", "jar:file:///a.jar!/conf/secrets.yaml", "zipfile:///a.zip::.npmrc"),
    ],
)
def test_secret_names(path):
    assert is_secret(path)


@pytest.mark.parametrize(
    "path",
    [
        "secrets.py",
        "credentials.ts",
        "env.py",
        "keys.go",
        "secrets/store.py",
        "a.json",
        "",
        "secretary.json",
        "file2.py",
    ],
)
def test_code_about_secrets_is_ordinary(path):
    assert not is_secret(path)


def test_braces_are_a_choice():
    patterns = Settings().updated({"secretFiles": "a.py,mine.{py,ts}"}, "here").secret_files
    assert [is_secret(f"mine.{it}", patterns) for it in ("py", "ts", "go")] == [True, True, False]


def test_the_users_patterns_only_add():
    patterns = (
        "vault/",
        "*.Licence",
        "./conf\\prod.py",
        "!.env",
        "!vault/a.py",
        "",
        "[",
        "#x",
        "[id].ts",
    )
    for path in ("/p/vault/a.py", "a.licence", "/p/conf/prod.py", ".env", "#x", "/p/[id].ts"):
        assert is_secret(path, patterns)
    for path in ("vault.py", "prod.py"):
        assert not is_secret(path, patterns)


@pytest.mark.parametrize(
    ("files", "is_read"),
    [
        ({}, True),
        ({".gitignore": "tax.py"}, False),
        ({".gitignore": "\ufefflib/\r\n"}, False),
        ({".gitignore": "!\n\\\n*.py"}, False),
        ({".gitignore": "/tax.py"}, True),
        ({"lib/.gitignore": "/tax.py"}, False),
        ({".gitignore": "*.py", "lib/.gitignore": "!tax.py"}, True),
        ({".gitignore": "lib/", "lib/.gitignore": "!tax.py"}, False),
        ({".git/info/exclude": "tax.py"}, False),
        ({".git": "gitdir: ../store", "../store/info/exclude": "tax.py"}, False),
        ({"../.git/HEAD": "", "../.gitignore": "project/lib"}, False),
        ({"../.git/HEAD": "", "../.gitignore": "*", ".git/HEAD": ""}, True),
    ],
)
async def test_ignored_files_are_not_read(tree, files, is_read):
    tree.write({"lib/tax.py": DEFINITION, **files})
    assert ("canary" in await tree.context(USE)) == is_read


@pytest.mark.parametrize(
    ("link", "target", "is_read"),
    [
        ("lib/tax.py", "shared/tax.py", True),
        ("lib/tax.py", "../outside/tax.py", False),
        ("lib", "../outside", False),
        ("lib/tax.py", ".env", False),
        ("lib/tax.py", "build/tax.py", False),
    ],
)
async def test_a_link_is_judged_by_where_it_leads(tree, link, target, is_read):
    files = ("shared/tax.py", "../outside/tax.py", ".env", "build/tax.py")
    tree.write({".gitignore": "build/", **dict.fromkeys(files, DEFINITION)})
    (tree.root / link).parent.mkdir(exist_ok=True)
    tree.link(link, tree.root / target)
    assert ("canary" in await tree.context(USE)) == is_read


async def test_an_import_does_not_climb_out_of_the_workspace(tree):
    tree.write({"../tax.py": DEFINITION, "../tax.ts": "export const levy = 'canary'\n"})
    assert not await tree.context("from ..tax import levy\nlevy(▮")
    assert not await tree.context("import { levy } from '../tax'\nlevy(▮", "main.ts")


@pytest.mark.parametrize("opened", [{}, {"lib/tax.py": DEFINITION}])
async def test_an_imported_secret_stays_out(tree, opened):
    tree.write({"lib/tax.py": DEFINITION})
    assert "canary" in await tree.context(USE, opened=opened)
    assert not await tree.context(USE, opened=opened, secret_files=("tax.py",))
