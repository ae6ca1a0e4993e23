"""Install as a user would, outside the checkout; complete a line and set up the editors."""

import json
import os
import platform
import re
import shlex
import shutil
import site
import subprocess
import sys
import sysconfig
import tomllib
import venv
import zipfile
from pathlib import Path

import pytest

from support.checkpoints import tiny_checkpoint
from support.newcomer import Newcomer, program, write_script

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


def lend_dependencies(home):
    """Lets an environment use this one's dependencies. Gives its Python."""
    paths = sysconfig.get_paths("venv", vars={"base": home, "platbase": home})
    Path(paths["purelib"], "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    return Path(paths["scripts"], "python")


def assert_has_its_own_foretype(python):
    for package in ("foretype_lsp", "foretype_inference", "foretype_instruments"):
        where = run(python, "-c", f"import {package}; print({package}.__file__)", cwd=python.parent)
        assert Path(where.stdout.strip()).is_relative_to(python.parents[1])


def install(requirement, folder, **variables):
    venv.create(folder / "environment")
    python = lend_dependencies(folder / "environment")
    offline = ("--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir")
    pip = ("pip", "install", "--ignore-installed", *offline, requirement)
    run(python, "-m", *pip, cwd=folder, **variables)
    assert_has_its_own_foretype(python)
    return python.with_name("foretype")


def install_as_a_tool(wheel, folder):
    """With the README's command, less the downloads. Gives the command that it puts on PATH."""
    uv = pytest.importorskip("uv").find_uv_bin()
    needs = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["dependencies"]
    (folder / "lent.txt").write_text("\n".join(re.split("[^\\w-]", need)[0] for need in needs))
    [line] = re.findall(r"^uv (tool install .*?) \.\s", (CHECKOUT / "README.md").read_text(), re.M)
    offline = ("--offline", "--no-cache", "--excludes", "lent.txt", "--python", sys.executable)
    places = {"UV_TOOL_DIR": str(folder / "tools"), "UV_TOOL_BIN_DIR": str(folder / "commands")}
    run(uv, *line.split(), *offline, wheel, cwd=folder, **places)
    assert_has_its_own_foretype(lend_dependencies(folder / "tools/foretype"))
    return folder / "commands/foretype"


def make_wheel(repository, folder, status=0):
    """With this environment's tools, which it does not install again, and a stand-in for npm."""
    if sys.platform == "linux":
        pytest.importorskip("ziglang")
        pytest.importorskip("auditwheel")
    with zipfile.ZipFile(built := folder / "built.vsix", "w") as package:
        package.writestr("extension/package.json", "{}")
    write_script(folder / "npm", f"cp {shlex.quote(str(built))} foretype.vsix")
    make = (program("make"), "wheel", f"VENV={sys.prefix}", "INSTALLED=", "NODE_MODULES=")
    path = os.pathsep.join([str(folder), *os.get_exec_path()])
    return run(*make, cwd=repository, status=status, PATH=path)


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
    (repository / "editors/vscode/node_modules").mkdir()
    (repository / "editors/vscode/node_modules/large.js").touch()
    make_wheel(repository, tmp_path)
    [wheel] = repository.glob("dist/*.whl")
    if sys.platform == "linux":
        assert wheel.name.endswith(f"-py3-none-manylinux_2_28_{platform.machine()}.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = [name.partition("/bundled/")[2] for name in archive.namelist() if name[-1] != "/"]
    tracked = run("git", "ls-files", cwd=repository / "editors").stdout.splitlines()
    assert set(filter(None, names)) == {*tracked, "vscode/foretype.vsix"}

    foretype = install_as_a_tool(wheel, tmp_path)
    user = user_of(foretype.resolve(), tmp_path)
    for editor in ("vscode", "nvim", "jetbrains"):
        user.run(foretype, "setup", editor, PATH=str(user.bin))  # with no npm on PATH
    assert extension_of(user)["extension/package.json"] == b"{}"
    (tmp_path / "model").mkdir()
    user.use_model(tiny_checkpoint(tmp_path / "model"))
    assert "native-" in user.run(foretype, "doctor", PATH=str(user.bin)).stdout


def test_no_release_wheel_is_made_without_the_kernels(repository, tmp_path):
    broken = shutil.copytree(repository, tmp_path / "broken", symlinks=True)
    first = min(broken.glob("inference/**/native/c/*.c"))
    first.write_text("#error does not compile\n")
    assert "does not compile" in make_wheel(broken, tmp_path, status=2).stderr
    assert not [*broken.glob("dist/*.whl")]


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
