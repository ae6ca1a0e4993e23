"""The few routes of a model hub that a download uses, on loopback."""

import hashlib
import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

COMMIT = "a" * 40


class MockHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.models = {}  # hub id -> file name -> bytes
        self.gated = set()
        self.statuses = {}  # hub id -> the status of every answer about it
        self.claimed_sizes = {}  # file name -> bytes
        self.requests = []
        self.tokens = set()

    def fetched(self):
        return [path.split("/", 5)[5] for verb, path in self.requests if is_fetch(verb, path)]


def is_fetch(verb, path):
    return verb == "GET" and "/resolve/" in path


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, self.path.split("?")[0]
        hub.requests.append((self.command, path))
        hub.tokens.add(self.headers["Authorization"])
        hub_id, _, rest = path.removeprefix("/api/models").lstrip("/").partition("/resolve/")
        name = rest.partition("/")[2]
        if hub_id in hub.statuses:
            self.answer(hub.statuses[hub_id])
        elif hub_id not in hub.models:
            self.answer(404, headers={"X-Error-Code": "RepoNotFound"})
        elif not name:
            siblings = [{"rfilename": name} for name in hub.models[hub_id]]
            self.answer(200, json.dumps({"id": hub_id, "siblings": siblings}).encode())
        elif hub_id in hub.gated:
            self.answer(401, headers={"X-Error-Code": "GatedRepo"})
        else:
            body = hub.models[hub_id][name]
            headers = {
                "X-Repo-Commit": COMMIT,
                "ETag": hashlib.sha256(body).hexdigest(),
                "X-Linked-Size": hub.claimed_sizes.get(name, len(body)),
            }
            self.answer(200, body, headers)

    do_HEAD = do_GET

    def answer(self, status, body=b"", headers=None):
        self.send_response(status)
        for key, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(key, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass
