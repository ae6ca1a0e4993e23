import os
import shutil
import zipfile

import pytest

from foretype_lsp.installation import places
from support.newcomer import Newcomer


@pytest.fixture
def user(tmp_path):
    return Newcomer(tmp_path)


@pytest.fixture
def release(user, tmp_path, monkeypatch):
    """For `main` in this process: the user's home, and clients laid out as in a release wheel."""
    bundled = tmp_path / "bundled"
    for editor in ("nvim", "vim", "emacs", "jetbrains"):
        shutil.copytree(places.client_folder(editor), bundled / editor)
    (bundled / "vscode").mkdir()
    manifest = """{"name": "foretype", "publisher": "foretype", "version": "1.2.3",
        "engines": {"vscode": "^1.91.0"}}"""
    with zipfile.ZipFile(bundled / "vscode/foretype.vsix", "w") as package:
        package.writestr("extension/package.json", manifest)
    (bundled / "vscode/package.json").write_text(manifest)
    monkeypatch.setattr(places, "PACKAGED", bundled)
    monkeypatch.setattr("sys.executable", str(user.python))
    for name in os.environ.keys() - user.env.keys():
        monkeypatch.delenv(name)
    for name, text in user.env.items():
        monkeypatch.setenv(name, text)
    monkeypatch.setenv("PATH", str(user.bin))
    return bundled
