"""Raw JSON-RPC with one server process, on one thread, so that no library hides a reply."""

import json
import os
import select
import subprocess
import sys
import time
from pathlib import Path

from soak.checks import SoakError, require

PATIENCE_SECONDS = 180  # only a hang takes this long
_TAP = Path(__file__).with_name("tap")
_HEADER = b"Content-Length: "


class Client:
    def __init__(self, flags, environment, log, on_message, on_prompt):
        """The listeners get the bytes of each message, and of each request to the backend."""
        self._on_message, self._on_prompt = on_message, on_prompt
        self._tap, tapped = os.pipe()
        path = os.pathsep.join(filter(None, [str(_TAP), environment.get("PYTHONPATH")]))
        with log.open("ab") as stderr:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "foretype_lsp", "serve", *flags],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                env=environment | {"PYTHONPATH": path, "SOAK_TAP": str(tapped)},
                pass_fds=[tapped],
            )
        os.close(tapped)
        self._input, self._output = self.process.stdin.fileno(), self.process.stdout.fileno()
        for descriptor in (self._input, self._output, self._tap):
            os.set_blocking(descriptor, False)
        self._unsent, self._messages, self._prompts = bytearray(), b"", b""
        self._has_ended = False

    def send(self, **message):
        """It leaves at the next `pump`."""
        body = json.dumps({"jsonrpc": "2.0", **message}, ensure_ascii=False).encode()
        self._unsent += b"%b%d\r\n\r\n%b" % (_HEADER, len(body), body)

    def pump(self, seconds=0.0):
        """Write what fits, and read what has come or comes first within that time."""
        require(not self._has_ended, "The server ended by itself.")
        if self._unsent:
            try:
                del self._unsent[: os.write(self._input, self._unsent)]
            except BlockingIOError:
                pass
            except BrokenPipeError:
                raise SoakError("The server closed its input.") from None
        select.select([self._output, self._tap], [self._input] * bool(self._unsent), [], seconds)
        self._read()

    def until(self, condition, what):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            require(time.monotonic() < deadline, f"Waited in vain for {what}.")
            self.pump(0.05)

    def linger(self, seconds):
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self.pump(left)

    def read_to_end(self):
        """The exit status. What the server said last is judged too."""
        self.until(lambda: self._has_ended, "the server's end")
        return self.process.wait()

    def kill(self):
        self._unsent.clear()
        self.process.kill()

    def close(self):
        self.kill()
        self.process.wait()
        self.process.stdin.close()
        self.process.stdout.close()
        os.close(self._tap)

    def _read(self):
        data, self._has_ended = _available(self._output)
        # Read second and told first, so that no prompt arrives after the reply that it led to.
        *lines, self._prompts = (self._prompts + _available(self._tap)[0]).split(b"\n")
        for line in lines:
            self._on_prompt(line)
        data, start = self._messages + data, 0
        while (blank := data.find(b"\r\n\r\n", start)) >= 0:
            require(data.startswith(_HEADER, start), f"Not protocol: {data[start:blank]}")
            end = blank + 4 + int(data[start + len(_HEADER) : data.index(b"\r", start)])
            if end > len(data):
                break
            self._on_message(data[blank + 4 : end])
            start = end
        self._messages = data[start:]


def _available(descriptor):
    """What a pipe holds, and whether it has ended."""
    data = b""
    try:
        while chunk := os.read(descriptor, 2**16):
            data += chunk
    except BlockingIOError:
        return data, False
    return data, True
