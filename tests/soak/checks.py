"""The judges of replies, prompts and logs. None of them knows a process."""

import json
import re
from collections import Counter

CANCELLED = -32800
# At the least budget that the soak sets, a prompt has this many characters on each side.
WINDOW = 3000
_CLOSERS = re.compile(r"""[)\]}>"'`;,\s]*""")  # a prompt's suffix may start after these

KEY = "ghp_u8Jz3QmT7xKd2WvB9nLc5RfY1hGs6PaE4oZi"
SECRET, IGNORED, OPEN_IGNORED = "zqsecretbird", "zqignoredbird", "zqscratchbird"
OPEN_IGNORED_PATH = "local_scratch.py"
# It stands where the canaries do, but in a file that may lend: the scans must come across it.
DECOY = "zqdecoybird"
CANARIES = (SECRET, IGNORED, OPEN_IGNORED, KEY[4:16], KEY[16:28], KEY[28:])
_NEEDLES = [(it, it.lower().encode()) for it in CANARIES]


class SoakError(AssertionError):
    """The product broke a promise, or the run did not put one to the test."""


def require(condition, message):
    if not condition:
        raise SoakError(message)


class Ledger:
    """Each request ends once: with a result, or as cancelled if the client asked for that."""

    def __init__(self):
        self.sent = 0
        self.open = {}
        self.endings = Counter()  # by method and ending
        self._cancelled = set()

    def begin(self, method):
        self.sent += 1
        self.open[self.sent] = method
        return self.sent

    def cancel(self, number):
        if number in self.open:
            self._cancelled.add(number)

    def end(self, reply):
        number = reply.get("id")
        require(number in self.open, f"A second reply, or one to no request: {reply}")
        require(("result" in reply) != ("error" in reply), f"Not one ending: {reply}")
        method = self.open.pop(number)
        if "error" in reply:
            is_due = number in self._cancelled and reply["error"]["code"] == CANCELLED
            require(is_due, f"{method} failed: {reply}")
        self._cancelled.discard(number)
        self.endings[method, _ending(reply)] += 1

    def write_off(self):
        """The client has killed the server."""
        self.endings.update((method, "server killed") for method in self.open.values())
        self.open.clear()
        self._cancelled.clear()

    def require_all_ended(self):
        require(not self.open, f"Requests with no reply: {self.open}")


def _ending(reply):
    if "error" in reply:
        return "cancelled"
    result = reply["result"]
    offers = result.get("edits") if isinstance(result, dict) else result
    return "done" if offers is None else "suggestion" if offers else "empty"


def require_no_canary(place, data, allowed=None):
    lowered = data.lower()  # an index may fold case
    for canary, needle in _NEEDLES:
        if canary != allowed and (at := lowered.find(needle)) >= 0:
            raise SoakError(f"A canary is in {place}: {data[max(0, at - 200) : at + 200]}")


def screened_prompt(line):
    """An ignored file gets suggestions of its own, so its canary may be in its own prompts."""
    prompt = json.loads(line)
    allowed = OPEN_IGNORED if prompt["path"] == OPEN_IGNORED_PATH else None
    require_no_canary(f"a prompt for {prompt['path']!r}", line, allowed)
    return prompt


def require_clean_file(file, data):
    require_no_canary(file, data)
    if file.suffix == ".log" and (at := data.find(b'  File "')) >= 0:
        raise SoakError(f"A stack is in {file}:\n{data[max(0, at - 200) : at + 3000].decode()}")


def require_same_text(prompt, text, offset):
    """The prompt is the client's text on both sides of the offset, as far as it must reach."""
    prefix, suffix = prompt["prefix"], prompt["suffix"]
    before = text[min(prompt["offset"], max(0, offset - WINDOW)) : offset]
    require(
        _is_same(prefix, before),
        f"The server's text of {prompt['path']!r} differs before the cursor:\n"
        f"server {prefix!r}\nclient {before!r}",
    )
    starts, reach = range(offset, _CLOSERS.match(text, offset).end() + 1), max(len(suffix), WINDOW)
    require(
        any(_is_same(suffix, text[start : start + reach]) for start in starts),
        f"The server's text of {prompt['path']!r} differs after the cursor:\n"
        f"server {suffix!r}\nclient {text[offset : offset + reach]!r}",
    )


def _is_same(sent, text):
    """A star masks one character. The documents have none of their own."""
    if len(sent) != len(text):
        return False
    return all(text.startswith(run[0], run.start()) for run in re.finditer(r"[^*]+", sent))
