"""An editor with no user: it keeps a server, tells it of documents, and judges what comes back."""

import json
import os
from collections import Counter
from contextlib import suppress

import psutil

from soak import checks
from soak.checks import require
from soak.client import Client
from soak.documents import Notebook, cell_entry
from soak.gauges import require_end
from soak.model import write_model
from soak.project import SECRET_PATHS, SECRET_PATTERN, Project

INLINE, ALTERNATIVE = "textDocument/inlineCompletion", "foretype/alternative"
NEXT_EDIT = "textDocument/copilotInlineEdit"
BY_HAND, AUTOMATIC = 1, 2
BUDGETS = (256, 288, 320)
_CAPABILITIES = {
    "textDocument": {"inlineCompletion": {}},
    "experimental": {"nextEdits": True, "replaceClosers": True},
}
_FLAGS = ["--format=qwen", "--device=cpu", "--weights=int8", "--threads=1"]


class Editor:
    def __init__(self, folder):
        """All that it and its processes write is in the folder, whose path must fit a socket."""
        self._own = folder / "own"
        self._own.mkdir(mode=0o700)
        self.settings_file = self._own / "config.toml"
        self.settings_file.touch()
        self._environment = _environment(self._own, self.settings_file)
        self._model = write_model(folder / "model")
        self.project = Project(folder / "project", self._environment)
        self.notebook = Notebook((self.project.root / "study.ipynb").as_uri())
        self.documents = []  # that are open, cells aside
        self.settings = {"tokenBudget": BUDGETS[0]}
        self.ledger, self.evidence, self.usage = checks.Ledger(), Counter(), Counter()
        self.client, self.status = None, {}
        self._awaited, self._result, self._first_prompt = None, None, None
        self._workers = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        """After a failure, a stopped process would stay for ever."""
        indexer = self.client and self.client.process.poll() is None and self.indexer()
        if self.client:
            self.client.close()
        for process in filter(None, [indexer, *self._workers.values()]):
            with suppress(psutil.NoSuchProcess):
                process.kill()

    # Processes

    def start(self):
        """Start a server, and tell it all that is open."""
        if self.client:
            self.client.close()
        self.client, self.status = None, {}
        flags = [*_FLAGS, f"--model={self._model}", f"--token-budget={BUDGETS[0]}"]
        flags.append(f"--secret-files={SECRET_PATTERN}")
        log = self._own / "server.log"
        self.client = Client(flags, self._environment, log, self._heard, self._tapped)
        root = self.project.root.as_uri()
        self.ask("initialize", {"processId": None, "rootUri": root, "capabilities": _CAPABILITIES})
        self.notify("initialized", {})
        self.configure()
        for document in self.documents:
            self.notify("textDocument/didOpen", {"textDocument": document.item()})
        if self.notebook.cells:
            self.open_notebook()
        self.await_worker()

    def stop(self):
        """End as an editor does. No process may stay."""
        self.count_usage()
        others = [self.await_indexer(), *self._workers.values()]
        self.ask("shutdown", None)
        self.notify("exit", None)
        require(self.client.read_to_end() == 0, "The server's exit status is not 0.")
        self.ledger.require_all_ended()
        for process in others:
            require_end(process)

    def server(self):
        return psutil.Process(self.client.process.pid)

    def worker(self):
        return self._workers.get(self.status.get("info", {}).get("worker_pid"))

    def indexer(self):
        for child in self.server().children():
            with suppress(psutil.NoSuchProcess):
                if any(it.startswith("foretype") and "index" in it for it in child.cmdline()):
                    return child
        return None

    def await_worker(self, unlike=None):
        def is_ready():
            budget = self.status.get("info", {}).get("token_budget")
            return budget == self.settings["tokenBudget"] and self.worker() not in (None, unlike)

        self.client.until(is_ready, "a worker")
        return self.worker()

    def await_indexer(self, unlike=None):
        def is_ready():
            state = self.status.get("index", {}).get("state")
            return state == "ready" and self.indexer() not in (None, unlike)

        self.client.until(is_ready, "an indexer")
        return self.indexer()

    # Messages

    def notify(self, method, params):
        self.client.send(method=method, params=params)

    def request(self, method, params):
        self.client.send(id=(number := self.ledger.begin(method)), method=method, params=params)
        return number

    def cancel(self, number):
        self.ledger.cancel(number)
        self.notify("$/cancelRequest", {"id": number})

    def ask(self, method, params):
        """The result, once every request has ended."""
        self._awaited = self.request(method, params)
        self.settle()
        return self._result

    def settle(self):
        self.client.until(lambda: not self.ledger.open, "a reply to every request")

    def configure(self, **passing):
        settings = {"foretype": self.settings | passing}
        self.notify("workspace/didChangeConfiguration", {"settings": settings})

    def count_usage(self):
        """Once for each server, before it ends."""
        self.usage.update(self.ask("foretype/usage", None))

    # Documents

    def open(self, document):
        self.documents.append(document)
        self.notify("textDocument/didOpen", {"textDocument": document.item()})

    def close(self, document):
        self.documents.remove(document)
        self.notify("textDocument/didClose", {"textDocument": {"uri": document.uri}})

    def changed(self, document, *changes):
        document.version += 1
        name = {"uri": document.uri, "version": document.version}
        if document.notebook:
            self._change_notebook(textContent=[{"document": name, "changes": changes}])
        else:
            self.notify("textDocument/didChange", {"textDocument": name, "contentChanges": changes})

    def open_notebook(self):
        book = self.notebook
        names = {"uri": book.uri, "notebookType": "jupyter-notebook", "version": book.version}
        params = {
            "notebookDocument": names | {"cells": [cell_entry(it) for it in book.cells]},
            "cellTextDocuments": [it.item() for it in book.cells],
        }
        self.notify("notebookDocument/didOpen", params)

    def close_notebook(self):
        cells = [{"uri": it.uri} for it in self.notebook.cells]
        params = {"notebookDocument": {"uri": self.notebook.uri}, "cellTextDocuments": cells}
        self.notify("notebookDocument/didClose", params)

    def splice_cells(self, start, count, new):
        old = self.notebook.cells[start : start + count]
        self.notebook.cells[start : start + count] = new
        structure = {
            "array": {"start": start, "deleteCount": len(old), "cells": [*map(cell_entry, new)]},
            "didOpen": [it.item() for it in new],
            "didClose": [{"uri": it.uri} for it in old],
        }
        self._change_notebook(structure=structure)

    def _change_notebook(self, **cells):
        self.notebook.version += 1
        name = {"uri": self.notebook.uri, "version": self.notebook.version}
        params = {"notebookDocument": name, "change": {"cells": cells}}
        self.notify("notebookDocument/didChange", params)

    # Checks

    def ask_by_hand(self, document, offset):
        """The items. If the model was asked, its prompt is held against the client's text."""
        self.settle()
        self._first_prompt = None
        items = self.ask(INLINE, place(document, offset, BY_HAND))
        if self._first_prompt:
            checks.require_same_text(self._first_prompt, *document.as_the_model_sees(offset))
            self.evidence["prompts equal to the client's text"] += 1
        return items

    def audit(self, document):
        """Read the server's whole text back through prefixes, before anything overwrites it."""
        if document.is_secret:
            return

        def has_prompted():
            self.ask_by_hand(document, offset)
            return self._first_prompt

        offset = len(document.text)
        while offset > 0:
            self.client.until(has_prompted, f"a prompt for {document.uri}")
            start = offset - checks.WINDOW // 2
            offset = document.text.index("\n", start) + 1 if start > 0 else 0
        self.evidence["whole documents read back"] += 1

    def scan_files(self):
        """The logs, the index and every other file that the product has written."""
        for folder, _, names in os.walk(self._own):
            for file in (self._own / folder / name for name in names):
                with suppress(FileNotFoundError):
                    data = file.read_bytes() if file.is_file() else b""
                    checks.require_clean_file(file, data)
                    self.evidence["files scanned"] += 1
                    self.evidence["index files with the decoy"] += checks.DECOY.encode() in data

    def _heard(self, data):
        checks.require_no_canary("a message to the editor", data)
        message = json.loads(data)
        if "method" not in message:
            self.ledger.end(message)
            if message["id"] == self._awaited:
                self._result = message["result"]
        elif "id" in message:
            self.client.send(id=message["id"], result=None)
        elif message["method"] == "foretype/status":
            self.status = message["params"]
            pid = self.status.get("info", {}).get("worker_pid")
            if pid and not (pid in self._workers and self._workers[pid].is_running()):
                self._meet_worker(pid)

    def _meet_worker(self, pid):
        """Only a process that listens in this run's folder is ever signalled."""
        with suppress(psutil.NoSuchProcess):
            found = psutil.Process(pid)
            if any(it.startswith(str(self._own)) for it in found.cmdline()):
                self._workers[pid] = found

    def _tapped(self, line):
        prompt = checks.screened_prompt(line)
        require(prompt["path"] not in SECRET_PATHS, f"A prompt is for {prompt['path']}.")
        if prompt["max_tokens"] and not self._first_prompt:
            self._first_prompt = prompt
        self.evidence["prompts scanned"] += 1
        self.evidence["prompts with a masked key"] += b"*" * 30 in line
        self.evidence["prompts with the decoy"] += checks.DECOY.encode() in line


def place(document, offset, trigger=None, **context):
    params = {
        "textDocument": {"uri": document.uri, "version": document.version},
        "position": document.position(offset),
    }
    return params | {"context": {"triggerKind": trigger, **context}} if trigger else params


def _environment(own, settings_file):
    foreign = ("FORETYPE_", "XDG_", "GIT_", "HF_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    folders = dict.fromkeys(("HOME", "TMPDIR", "XDG_RUNTIME_DIR"), str(own))
    ours = {"FORETYPE_CACHE": str(own / "cache"), "FORETYPE_CONFIG": str(settings_file)}
    return kept | folders | ours | {"HF_HUB_OFFLINE": "1", "GIT_CONFIG_NOSYSTEM": "1"}
