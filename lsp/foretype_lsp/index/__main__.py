"""The indexer: a process of low priority, so that no key waits for it.

It reads one `Order` as JSON on each line of stdin, and writes an `IndexStatus` likewise to stdout.
"""

import contextlib
import json
import os
import queue
import sqlite3
import sys
import threading
import time
from dataclasses import asdict, replace
from pathlib import Path

import psutil

from foretype_lsp.index.database import (
    database_of,
    discard_unused,
    holds_home,
    indexed_folder,
    indexes_folder,
    leave,
)
from foretype_lsp.index.indexer import IndexStatus, Order
from foretype_lsp.index.keeper import MAX_FILES, Keeper, Progress
from foretype_lsp.privacy.disk import Disk, real_path
from foretype_lsp.privacy.gate import TextGate

LEAST_REST = 0.4  # seconds between two walks
REST_PER_SECOND_WALKED = 15
ATTENTION_SECONDS = 60  # after the editor's last sign of life, the disk is left alone
_HOME = (
    "The workspace is the home folder, so the index is partial: it has the open files' projects."
)
_LARGE = f"The workspace is past the limit of {MAX_FILES:,} files, so the index is partial."


class Watch:
    def __init__(self) -> None:
        self._orders: queue.SimpleQueue[Order] = queue.SimpleQueue()
        self._order = Order()
        self._keepers: dict[Path, Keeper] = {}
        self._progress: dict[Path, Progress] = {}
        self._saved: list[Path] = []
        self._heard = 0.0
        self._sent: IndexStatus | None = None

    def listen(self) -> None:
        for line in sys.stdin.buffer:
            self._orders.put(Order(**json.loads(line)))
        os._exit(0)  # SQLite rolls back what is unfinished

    def run(self) -> None:
        discard_unused(indexes_folder())
        self._take(None)
        while True:
            start, before = time.monotonic(), self._sent
            is_done = self._walk()
            if not self._order.is_on and is_done:
                return
            cost = time.monotonic() - start if self._sent == before else 0
            end = time.monotonic() + max(LEAST_REST, REST_PER_SECOND_WALKED * cost) * is_done
            while (left := end - time.monotonic()) > 0 and not self._take(left) and not self._saved:
                pass
            if time.monotonic() - self._heard > ATTENTION_SECONDS:
                self._take(None)

    def _take(self, seconds: float | None) -> bool:
        """Wait that long for news. Whether it changes what is to be indexed."""
        old = self._order
        with contextlib.suppress(queue.Empty):
            while True:
                order, seconds = self._orders.get(timeout=seconds), 0
                self._saved += (real_path(Path(it)) for it in order.saved)
                self._order, self._heard = replace(order, saved=[]), time.monotonic()
        is_home = any(holds_home(real_path(Path(it))) for it in old.roots)
        return replace(old, opened=old.opened if is_home else self._order.opened) != self._order

    def _walk(self) -> bool:
        """False if news cut it short."""
        order, roots = self._order, [real_path(Path(it)) for it in self._order.roots]
        disk, is_home = Disk(roots, TextGate(tuple(order.patterns))), any(map(holds_home, roots))
        opened = filter(disk.admits, map(real_path, map(Path, order.opened))) if is_home else ()
        found = {indexed_folder(root, file) for file in (None, *opened) for root in roots}
        self._keepers = {
            it: self._keepers.get(it) or Keeper(it, indexes_folder()) for it in found if it
        }
        self._progress = {it: self._progress.get(it, Progress(unread=1)) for it in self._keepers}
        self._saved[:] = [it for it in self._saved if not found.isdisjoint(it.parents)]
        try:
            if not order.is_on:
                own = (database_of(it, indexes_folder()) for it in self._keepers)
                for file in indexes_folder().glob("*.sqlite") if is_home else own:
                    leave(file)
            for folder, keeper in self._keepers.items() if order.is_on else ():
                with contextlib.closing(keeper.update(tuple(order.patterns), self._saved)) as steps:
                    for progress in steps:
                        self._progress[folder] = progress or self._progress[folder]
                        self._send(self._report(is_home))
                        if self._take(0):
                            return False
            self._send(self._report(is_home) if order.is_on else IndexStatus("off"))
        except (OSError, sqlite3.Error) as error:
            cause = getattr(error, "strerror", None) or error
            self._send(
                IndexStatus("error", f"The index in {indexes_folder()} cannot be kept: {cause}.")
            )
            self._saved.clear()
        return True

    def _report(self, is_home: bool) -> IndexStatus:
        every = self._progress.values()
        files, unread = sum(it.files for it in every), sum(it.unread for it in every)
        changes = sum(it.changes for it in every)
        if unread and (unread > 100 or not self._sent or self._sent.state == "indexing"):
            share = max(0, files - unread) * 100 // max(files, 1)
            return IndexStatus("indexing", f"Indexing the workspace: {share}%.", share / 100)
        note = _HOME if is_home else _LARGE * any(it.is_partial for it in every)
        return IndexStatus("partial" if note else "ready", note, None, files, changes)

    def _send(self, report: IndexStatus) -> None:
        if report != self._sent:
            self._sent = report
            print(json.dumps(asdict(report)), flush=True)


if __name__ == "__main__":
    with contextlib.suppress(psutil.Error):
        psutil.Process().nice(getattr(psutil, "IDLE_PRIORITY_CLASS", 19))
    watch = Watch()
    threading.Thread(target=watch.listen, daemon=True).start()
    with contextlib.suppress(BrokenPipeError, KeyboardInterrupt):
        watch.run()
    os._exit(0)  # the other thread holds stdin
