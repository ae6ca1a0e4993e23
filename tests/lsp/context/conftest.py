import math
from contextlib import closing

import pytest

from foretype_instruments.evaluation.ablation import STEPS
from foretype_lsp.completion.chain import ALL_STEPS
from foretype_lsp.completion.context.project import Project
from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.index.keeper import build


class Tree:
    """A workspace on disk, and the snippets for a place in it."""

    def __init__(self, root):
        self.root = root
        self.indexes = root.parent / "indexes"

    def write(self, files):
        for path, text in files.items():
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).write_bytes(text.encode())

    def link(self, path, target):
        try:
            (self.root / path).symlink_to(target, target.is_dir())
        except OSError:
            pytest.skip("this account may not make symbolic links")

    def cursor(self, marked, path="main.py"):
        return Cursor(marked.replace("▮", ""), marked.index("▮"), path, self.root / path)

    def index(self, secret_files=()):
        build([self.root], secret_files, self.indexes, math.inf)

    def project(self, opened=None, secret_files=()):
        project = Project([self.root], secret_files, self.indexes)
        for name, text in (opened or {}).items():
            project.opened(self.root / name, name, text)
        return closing(project)

    async def snippets(
        self, marked, path="main.py", *, opened=None, budget=512, secret_files=(), sources=()
    ):
        with self.project(opened, secret_files) as project:
            chosen = [STEPS[name][0] for name in sources] or list(ALL_STEPS.sources)
            return (await project.select(self.cursor(marked, path), chosen, budget)).snippets

    async def context(self, marked, path="main.py", **options):
        """All that the snippets say, with each line under its file's path."""
        snippets = await self.snippets(marked, path, **options)
        lines = ((it.path, line) for it in snippets for line in it.text.splitlines() if line)
        return "".join(f"{path}: {line}\n" for path, line in lines)


@pytest.fixture
def tree(tmp_path, caplog, request):
    (tmp_path / "project").mkdir()
    yield Tree(tmp_path.resolve() / "project")
    # A source that fails costs only its snippets, which would hide the failure from a test.
    assert "caplog" in request.node.function.__code__.co_varnames or not caplog.get_records("call")
