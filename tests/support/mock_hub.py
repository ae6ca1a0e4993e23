"""The few routes of a model hub that a download uses, on loopback."""

import hashlib
import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from huggingface_hub import constants

from foretype_inference.model import hub as hub_module

WEIGHTS = b"\x02\0\0\0\0\0\0\0{}"  # how a safetensors file starts
SMALL = {"config.json": b'{"hidden_size": 8}', "tokenizer.json": b"{}"}
MODEL = {**SMALL, "model.safetensors": WEIGHTS}
PAGE = b"\n<!DOCTYPE html><title>Sign in to this network</title>"


def locate(model, gpu=False, report=lambda state: None, check_fits=lambda config: None):
    return hub_module.locate(model, gpu, report, check_fits)


class MockHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.commit = "a" * 40
        self.models = {}  # hub id -> file name -> bytes
        self.gated = set()
        self.statuses = {}  # hub id -> the status of every answer about it
        self.claimed_sizes = {}  # file name -> bytes
        self.swapped = {}  # file name -> what a GET gives in its place
        self.cuts = {}  # file name -> the bytes that each next answer gives before it breaks off
        self.serves_ranges = True
        self.portal = False  # whether a sign-in page answers everything
        self.storage = None  # another hub, to which each GET of a file is redirected
        self.requests = []
        self.starts = []  # the file name and first byte of each GET
        self.tokens = set()

    def fetched(self):
        return [name for name, _ in self.starts]

    @contextmanager
    def running(self):
        with self:
            threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
            try:
                yield self
            finally:
                self.shutdown()


@contextmanager
def hub_in_use(folder, monkeypatch):
    """A hub that the client talks to, and empty caches in `folder`."""
    with MockHub().running() as server:
        # The client reads HF_ENDPOINT and HF_HOME into these when it is imported.
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(folder / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr("foretype_inference.model.transfer._PAUSE_SECONDS", 0.01)
        monkeypatch.setenv("FORETYPE_CACHE", str(folder / "cache"))
        yield server


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, self.path.split("?")[0]
        hub.requests.append((self.command, path))
        hub.tokens.add(self.headers["Authorization"])
        hub_id, _, rest = path.removeprefix("/api/models").lstrip("/").partition("/resolve/")
        name = rest.partition("/")[2]
        if hub.portal:
            self.answer(200, PAGE)
        elif hub_id in hub.statuses:
            self.answer(hub.statuses[hub_id])
        elif hub_id not in hub.models:
            self.answer(404, headers={"X-Error-Code": "RepoNotFound"})
        elif not name:
            siblings = [{"rfilename": name} for name in hub.models[hub_id]]
            self.answer(200, json.dumps({"id": hub_id, "siblings": siblings}).encode())
        elif hub_id in hub.gated:
            self.answer(401, headers={"X-Error-Code": "GatedRepo"})
        elif hub.storage and self.command == "GET":
            self.answer(302, headers={"Location": hub.storage.url + path})
        else:
            self.give(name, hub.models[hub_id][name])

    do_HEAD = do_GET

    def give(self, name, body):
        hub = self.server
        headers = {
            "X-Repo-Commit": hub.commit,
            "ETag": hashlib.sha256(body).hexdigest(),
            "X-Linked-Size": hub.claimed_sizes.get(name, len(body)),
        }
        if self.command == "HEAD":
            return self.answer(200, body, headers)
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").rstrip("-"))
        hub.starts.append((name, start))
        if name in hub.swapped:
            return self.answer(200, hub.swapped[name])
        start *= hub.serves_ranges
        sent = hub.cuts[name].pop(0) if hub.cuts.get(name) else len(body)
        headers["Content-Length"] = len(body) - start
        return self.answer(206 if start else 200, body[start : start + sent], headers)

    def answer(self, status, body=b"", headers=None):
        self.send_response(status)
        for key, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(key, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def handle(self):
        with suppress(ConnectionError):  # some tests hang up
            super().handle()

    def log_message(self, *arguments):
        pass
