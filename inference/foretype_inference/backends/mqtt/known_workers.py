"""The workers that a client has heard of, and which of them to use."""

import random
import time
from dataclasses import dataclass

from foretype_inference.api import State
from foretype_inference.backends.messages import MessageError, Presence, decode
from foretype_inference.backends.mqtt.broker import Broker
from foretype_inference.backends.mqtt.link import RETAINED_SECONDS
from foretype_inference.model.presets import PRESETS

_SHUNNED_SECONDS = 1.0


@dataclass(frozen=True)
class _Heard:
    news: Presence | str  # or why the worker cannot be used
    heard: float


class KnownWorkers:
    def __init__(self, broker: Broker, model: str) -> None:
        self._broker = broker
        self._model = model
        self._entries: dict[str, _Heard] = {}

    def __contains__(self, worker: str) -> bool:
        return worker in self._entries

    def hear(self, worker: str, payload: bytes) -> None:
        known, now = self._entries.get(worker), time.monotonic()
        if not payload:
            self._entries.pop(worker, None)
        elif not (known and isinstance(known.news, str) and now - known.heard < _SHUNNED_SECONDS):
            self._entries[worker] = _Heard(_read(payload), now)

    def shun(self, worker: str, reason: str) -> None:
        """Leave a worker alone until it announces itself again."""
        if worker in self._entries:
            self._entries[worker] = _Heard(reason, time.monotonic())

    def name_of(self, worker: str) -> str:
        return self._ready()[worker].name

    def choose(self, last_name: str) -> str | State:
        """The worker that was used last, or one with the fewest editors, or why there is none."""
        ready = self._ready()

        def rank(worker: str) -> tuple[bool, int, float]:
            return ready[worker].name != last_name, ready[worker].editors, random.random()

        return min(ready, key=rank) if ready else self._why_none()

    def is_crowded(self, worker: str) -> bool:
        """Whether one editor's move to another worker would even out the load."""
        editors = {other: presence.editors for other, presence in self._ready().items()}
        return worker in editors and editors[worker] >= min(editors.values()) + 2

    def _news(self) -> dict[str, Presence | str]:
        oldest = time.monotonic() - RETAINED_SECONDS
        return {worker: it.news for worker, it in self._entries.items() if it.heard > oldest}

    def _suitable(self) -> dict[str, Presence]:
        return {
            worker: news
            for worker, news in self._news().items()
            if isinstance(news, Presence)
            and (self._model == "auto" or _plain(news.model) == _plain(self._model))
        }

    def _ready(self) -> dict[str, Presence]:
        return {worker: it for worker, it in self._suitable().items() if it.state.state == "ready"}

    def _why_none(self) -> State:
        news = self._news().values()
        if states := [presence.state for presence in self._suitable().values()]:
            return min(states, key=lambda state: state.state != "loading")
        if reasons := [reason for reason in news if isinstance(reason, str)]:
            return State("error", reasons[0])
        if models := ", ".join(sorted({it.model for it in news if isinstance(it, Presence)})):
            cause = f"has the model {self._model}; the models there are {models}"
        else:
            cause = "is running; start one with `foretype worker --broker URL`"
        return State("error", f"No worker on the {self._broker} {cause}.")


def _read(payload: bytes) -> Presence | str:
    try:
        body = decode(payload).body
    except MessageError as error:
        return str(error)
    return body if isinstance(body, Presence) else "A worker's announcement is of the wrong kind."


def _plain(model: str) -> str:
    """A preset and its hub id name the same model."""
    name = model.lower().rstrip("/\\")
    return PRESETS[name].hub_id.lower() if name in PRESETS else name
