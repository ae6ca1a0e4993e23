"""Joins the workspace and the settings to the indexer."""

from pathlib import Path

from foretype_lsp.completion.context.project import Project
from foretype_lsp.index.database import indexes_folder
from foretype_lsp.index.indexer import Indexer, IndexStatus, Order
from foretype_lsp.server.status import Status

_MOST_OPEN = 32


class Indexing(Indexer):
    def __init__(self, project: Project, status: Status) -> None:
        super().__init__(self._order, self._reported)
        self._project = project
        self._status = status
        self._is_on: bool | None = None  # until the settings are known

    def switch(self, is_on: bool) -> None:
        self._is_on = is_on
        self._project.indexes = indexes_folder() if is_on else None
        self.tell()

    def failed(self, sentence: str) -> None:
        self._status.index(IndexStatus("error", sentence))

    def _order(self) -> Order | None:
        project, gate = self._project, self._project.gate
        if self._is_on is None or gate.doubt or gate.is_wary:  # it may not know what is secret
            return None
        files: list[Path | None] = [it.file for it in project.buffers.by_name.values()]
        opened = sorted(map(str, filter(None, files[-_MOST_OPEN:])))
        return Order(sorted(map(str, project.roots)), list(gate.patterns), opened, self._is_on)

    def _reported(self, report: IndexStatus) -> None:
        if report.state != "indexing":
            self._project.index_changes += 1
        self._status.index(report)
