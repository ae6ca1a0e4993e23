"""A VS Code whose `serverPath` is the server with a scripted model, and fixtures for one window."""

import contextlib
import shlex
import sys
from pathlib import Path

import pytest

from support.newcomer import write_script
from support.vscode import SCRIPTED, CodeServer

AREA = """\
def area(width, height):
    return width * height


width, height = 3, 4
size = ar"""


class ScriptedCodeServer(CodeServer):
    def __init__(self, folder, **options):
        super().__init__(folder, **options)
        self.settings_file = folder / "foretype.toml"
        self.settings_file.touch()
        self.env["FORETYPE_CONFIG"] = str(self.settings_file)
        variables = [f"PYTHONPATH={Path(__file__).parents[1]}", f"VSCODE_SCRIPT={folder}"]
        self.serve = shlex.join(["env", *variables, sys.executable, "-m", SCRIPTED, "serve"])
        self.server_path = write_script(folder / "foretype", f"exec {self.serve}")
        self.set_up_foretype()
        self.configure()

    def configure(self, others=(), **settings):
        usual = {"serverPath": str(self.server_path), "deadline": 0, "threshold": 0}
        super().configure(others, **usual | settings)

    @contextlib.contextmanager
    def holding(self, stage):
        """Keep the model from `loading` or from `answering`."""
        (self.folder / stage).touch()
        try:
            yield
        finally:
            (self.folder / stage).unlink()

    def loads(self):
        return self.log().count("Loading the model")


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.fixture(scope="module")
def vscode(tmp_path_factory):
    return ScriptedCodeServer(tmp_path_factory.mktemp("vscode"))


@pytest.fixture(scope="module")
def session(vscode, tmp_path_factory, request):
    """One window on the test module's FILES."""
    workspace = write_files(tmp_path_factory.mktemp("project"), request.module.FILES)
    with vscode.window(workspace) as window:
        yield window


@pytest.fixture
def window(session, vscode, tmp_path):
    session.wait_for_status("ready")
    yield session
    session.page.screenshot(path=tmp_path / "end.png", scale="css")  # to look at after a failure
    session.close_editors()
    vscode.configure()
