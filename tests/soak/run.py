"""One run, in shares of its requests.

0 to 5%      the server is killed; the last one started lives to the end
5 to 50%     every other fault, in rounds
20% on       the server is measured
50% on       no process is ended, so one worker and one indexer live to the end
60% on       those two are measured
"""

import random
import time
from collections import Counter

from soak import faults
from soak.checks import SoakError, require
from soak.editor import ALTERNATIVE, INLINE, NEXT_EDIT, Editor
from soak.gauges import Gauges
from soak.user import User

LAST_SERVER, SERVER_IS_WARM, CALM, OTHERS_ARE_WARM = 0.05, 0.2, 0.5, 0.6
REQUESTS_PER_ROUND = 60_000
LEAST_MODEL_SHARE = 0.01
_SAMPLES, _PROGRESS_LINES, _MOST_EXTRAS = 100, 20, 30
_DUE_ENDINGS = (
    (INLINE, "suggestion"),
    (INLINE, "empty"),
    (INLINE, "cancelled"),
    (ALTERNATIVE, "suggestion"),
    (NEXT_EDIT, "suggestion"),
    (NEXT_EDIT, "empty"),
)
_DUE_EVIDENCE = (
    "whole documents read back",
    "prompts with a masked key",
    "prompts with the decoy",
    "index files with the decoy",
)


class Run:
    def __init__(self, folder, requests, seed, say):
        self._requests, self._seed, self._say = requests, seed, say
        self._editor, self._gauges = Editor(folder), Gauges()
        self._faults, self._deeds = Counter(), Counter()
        self._start = time.monotonic()

    def report(self):
        """Make the run. Its `failure` is the first broken check, or None."""
        failure, editor = None, self._editor
        try:
            with editor:
                self._work()
            self._gauges.require_flat()
            self._require_coverage()
        except SoakError as error:
            failure = f"After {editor.ledger.sent:,} requests: {error}\nStatus: {editor.status}"
        endings = sorted(editor.ledger.endings.items())
        return {
            "seed": self._seed,
            "requests": editor.ledger.sent,
            "seconds": round(time.monotonic() - self._start, 1),
            "endings": {f"{method}: {ending}": count for (method, ending), count in endings},
            "usage": dict(editor.usage),
            "deeds": dict(self._deeds),
            "faults": dict(self._faults),
            "evidence": dict(editor.evidence),
            "processes": self._gauges.figures(),
            "failure": failure,
        }

    def _work(self):
        editor, rng = self._editor, random.Random(self._seed)
        editor.start()
        editor.await_indexer()
        user = User(editor, rng)
        self._deeds = user.deeds
        for share, event in self._schedule(rng):
            while editor.ledger.sent < share * self._requests:
                user.step()
            if event:
                event(editor, user)
                self._faults[event.__name__.replace("_", " ")] += 1
                user.audit()
                if event is faults.kill_server and self._faults["kill server"] == 1:
                    user.tour()
            else:
                self._observe(share)
        for _ in range(_MOST_EXTRAS):  # chance must not fail a short run
            if missing := self._missing():
                self._say(f"Still to happen: {missing}")
                user.show_the_rarest()
        user.audit_all()
        editor.stop()
        editor.scan_files()

    def _schedule(self, rng):
        """Faults, and None for each observation, by the share of requests that comes before."""
        rounds = 1 + self._requests // REQUESTS_PER_ROUND
        events = [(rng.uniform(0, LAST_SERVER), faults.kill_server) for _ in range(min(rounds, 3))]
        due = [it for _ in range(rounds) for it in rng.sample(faults.ROUND, len(faults.ROUND))]
        gap = (CALM - LAST_SERVER) / len(due)
        events += [(LAST_SERVER + number * gap, it) for number, it in enumerate(due)]
        events += [(number / _SAMPLES, None) for number in range(1, _SAMPLES + 1)]
        return sorted(events, key=lambda event: event[0])

    def _observe(self, share):
        editor = self._editor
        editor.settle()
        editor.scan_files()
        if share >= SERVER_IS_WARM:
            self._gauges.sample("server", editor.server())
        if share >= OTHERS_ARE_WARM:
            self._gauges.sample("worker", editor.await_worker())
            self._gauges.sample("indexer", editor.await_indexer())
        if round(share * _SAMPLES) % (_SAMPLES // _PROGRESS_LINES) == 0:
            seconds, memory = time.monotonic() - self._start, editor.server().memory_info().rss
            self._say(
                f"{share:4.0%} {editor.ledger.sent:9,} requests {seconds:6.0f} s "
                f"{self._faults.total():4} faults, server {memory / 2**20:.1f} MB"
            )

    def _missing(self):
        editor, due_faults = self._editor, (faults.kill_server, *faults.ROUND)
        missing = [it for it in _DUE_ENDINGS if not editor.ledger.endings[it]]
        missing += [it for it in _DUE_EVIDENCE if not editor.evidence[it]]
        missing += [it for it in due_faults if not self._faults[it.__name__.replace("_", " ")]]
        return missing

    def _require_coverage(self):
        require(not self._missing(), f"These never happened: {self._missing()}")
        calls = self._editor.usage["model_calls"]
        require(calls >= LEAST_MODEL_SHARE * self._editor.ledger.sent, f"Only {calls} model calls.")
