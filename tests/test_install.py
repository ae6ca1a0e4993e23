"""Install as a user would, outside the checkout; complete a line and set up the editors."""

import json
import os
import shlex
import shutil
import site
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from support.checkpoints import tiny_checkpoint
from support.newcomer import Newcomer, program

CHECKOUT = Path(__file__).parent.parent


def run(*command, cwd, status=0, **variables):
    environment = {**os.environ, "PYTHONPATH": "", **variables}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a new repository, with nothing built in it."""
    if not shutil.which("git") or not (CHECKOUT / ".git").exists():
        pytest.skip("needs git and a clone of the repository")
    copy = tmp_path_factory.mktemp("repository")
    listing = run(
        "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT
    )
    for name in listing.stdout.split("\0"):
        if (CHECKOUT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, copy / name)
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.org")
    run("git", "init", cwd=copy)
    run("git", "add", ".", cwd=copy)
    run("git", *identity, "commit", "--no-gpg-sign", "-m", "Copy", cwd=copy)
    return copy


def install(requirement, folder, **variables):
    """In a new environment that borrows this one's dependencies, but not its Foretype."""
    home = folder / "environment"
    venv.create(home)
    paths = sysconfig.get_paths("venv", vars={"base": home, "platbase": home})
    Path(paths["purelib"], "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    python, foretype = Path(paths["scripts"], "python"), Path(paths["scripts"], "foretype")
    offline = ("--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir")
    pip = ("pip", "install", "--ignore-installed", *offline, requirement)
    run(python, "-m", *pip, cwd=folder, **variables)
    for package in ("foretype_lsp", "foretype_inference"):
        where = run(python, "-c", f"import {package}; print({package}.__file__)", cwd=folder)
        assert Path(where.stdout.strip()).is_relative_to(home)
    return foretype


def complete(foretype, folder):
    (folder / "model").mkdir()
    model = tiny_checkpoint(folder / "model")
    (folder / "sample.py").write_text("def add(a, b):\n    return ")
    flags = ("--json", "--model", model, "--device", "cpu")
    done = run(foretype, "complete", "sample.py", *flags, cwd=folder)
    result = json.loads(done.stdout)
    assert result["output_tokens"] > 0
    return result["kernels"], done.stderr


def user_of(foretype, folder):
    user = Newcomer(folder)
    user.python = foretype.with_name("python")
    user.env.update(PYTHONPATH="", FORETYPE_CACHE=str(user.home / "cache"))
    return user


def extension_of(user):
    [file] = user.home.rglob("foretype.vsix")
    with zipfile.ZipFile(file) as package:
        files = {name: package.read(name) for name in package.namelist()}
    assert json.loads(files["extension/installation.json"])["command"][0] == str(user.python)
    return files


def test_a_release_wheel_has_native_kernels_and_every_client(repository, tmp_path):
    with zipfile.ZipFile(built := tmp_path / "built.vsix", "w") as package:
        package.writestr("extension/package.json", "{}")
    (repository / "editors/vscode/node_modules").mkdir()
    (repository / "editors/vscode/node_modules/large.js").touch()
    build = ("-m", "build", "--no-isolation", "-o", "dist", repository)  # by way of the sdist
    run(sys.executable, *build, cwd=tmp_path, FORETYPE_VSIX=str(built))
    [wheel] = tmp_path.glob("dist/foretype-*-py3-none-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = [name.partition("/bundled/")[2] for name in archive.namelist()]
    tracked = run("git", "ls-files", cwd=repository / "editors").stdout.splitlines()
    assert set(filter(None, names)) == {*tracked, "vscode/foretype.vsix"}

    foretype = install(wheel, tmp_path)
    assert complete(foretype, tmp_path)[0].startswith("native")
    user = user_of(foretype, tmp_path)
    for editor in ("vscode", "nvim", "jetbrains"):
        user.foretype("setup", editor)  # with no npm on PATH
    assert extension_of(user)["extension/package.json"] == b"{}"


def test_a_git_url_has_native_kernels_and_builds_the_extension(repository, tmp_path):
    foretype = install(f"git+{repository.as_uri()}", tmp_path)
    assert complete(foretype, tmp_path)[0].startswith("native")

    user = user_of(foretype, tmp_path)
    assert "needs npm" in user.foretype("setup", "vscode", status=1).stderr
    user.add_program("npm", "echo No network; exit 1")
    assert "`npm ci" in user.foretype("setup", "vscode", status=1).stderr
    assert [log.read_text() for log in user.home.rglob("*.log")] == ["No network\n"]

    # The real npm, with the registry and the cache that it has outside this test.
    outside = [f"{name}={os.environ[name]}" for name in ("HOME", "PATH")]
    user.add_program("npm", shlex.join(["/usr/bin/env", *outside, program("npm")]) + ' "$@"')
    user.foretype("setup", "vscode")
    assert "extension/out/extension.js" in extension_of(user)
    assert not [*(tmp_path / "environment").rglob("node_modules")]
    (user.bin / "npm").unlink()
    assert "Nothing changed" in user.foretype("setup", "vscode").stdout


@pytest.mark.skipif(sys.platform == "win32", reason="CC does not choose the compiler on Windows")
def test_with_no_compiler_it_installs_and_says_that_torch_is_in_use(repository, tmp_path):
    foretype = install(f"git+{repository.as_uri()}", tmp_path, CC=str(tmp_path / "no-compiler"))
    kernels, said = complete(foretype, tmp_path)
    assert kernels == "torch"
    assert "slower" in said
    assert "torch" in said
    flags = ("--json", "--model", tmp_path / "model", "--device", "cpu", "--deadline", "0")
    found = user_of(foretype, tmp_path).foretype("doctor", *flags, status=1)
    [problem] = json.loads(found.stdout)["problems"]
    assert "C compiler" in problem["remedy"]
