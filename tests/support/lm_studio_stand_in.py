"""LM Studio's OpenAI-style routes, written from its docs and bug tracker, before a llama-server.

It takes only text, gives no probabilities, and penalises repeats unless told not to.
"""

import json

import httpx

from support.json_server import JsonServer

EMBEDDER = "text-embedding-nomic-embed-text-v1.5"
_READ = ("prompt", "max_tokens", "temperature", "repeat_penalty", "stream", "stop", "top_k")
_DEFAULTS = {"temperature": 0.8, "repeat_penalty": 1.1}


class LmStudioStandIn(JsonServer):
    def __init__(self, llama, *names):
        super().__init__()
        self._route = f"http://127.0.0.1:{llama.port}/v1/completions"
        self._upstream = httpx.Client(trust_env=False, timeout=60)
        self.url = f"openai+http://127.0.0.1:{self.server_port}"
        self.names, self.bodies, self.keys = [*names, EMBEDDER], [], []
        self.longest_prompt = 2**20  # characters

    def server_close(self):
        self._upstream.close()
        super().server_close()

    def answer(self, call, body):
        self.keys.append(call.headers["Authorization"])
        if call.path == "/v1/models":
            listed = [{"id": name, "object": "model"} for name in self.names]
            return call.reply(200, {"object": "list", "data": listed})
        if call.path != "/v1/completions":
            return call.reply(200, {"error": "Unexpected endpoint or method."})
        self.bodies.append(body)
        if not isinstance(body["prompt"], str) or body["model"] not in self.names:
            return call.reply(400, {"error": "Invalid prompt or model."})
        if len(body["prompt"]) > self.longest_prompt:
            error = json.dumps({"error": {"message": "The prompt is over the context length."}})
            return call.stream([f"event: error\ndata: {error}\n\n".encode()])
        read = _DEFAULTS | {key: body[key] for key in _READ if key in body}
        with self._upstream.stream("POST", self._route, json=read) as response:
            return call.stream(response.iter_bytes(), response.status_code)
