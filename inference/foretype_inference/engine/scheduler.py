"""Decides whose turn it is on the one thread that owns the tensors."""

import queue
import threading
import time
from collections.abc import Callable, Generator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol

from foretype_inference.api import Event, Request, Started
from foretype_inference.engine.heap import return_free_memory

# None stands before each step of the model: the scheduler may stop or switch there.
Steps = Generator[Event | None, None, None]

USUAL_CACHES = 4
_KEYSTROKE_TOKENS = 32  # a job with more left to read is a long prefill
_STEPS_BEFORE_PREFILL = 8  # that other clients' keystrokes take for each step of long prefill
_MUCH_SHORTER = 4
_MOST_RESTARTS = 3  # so that a prefill ends although others keep needing its cache
_ACTIVE_SECONDS = 30  # for so long after a request, its client is likely to send another
_JOBS_BETWEEN_TRIMS = 128


@dataclass
class Pace:
    """What the scheduler and a running answer tell each other between steps."""

    shared: bool = False  # another client may need the next turn, so steps should be short
    unread: int = 0  # tokens still to be read before the answer can go on


class Answerer(Protocol):
    @property
    def free_caches(self) -> int: ...

    def has_room(self, user: str) -> bool:
        """Whether this user may take one of the free caches."""

    def unread(self, request: Request, user: str) -> int:
        """How many tokens of the prompt no free cache of this user holds."""

    def answer(self, request: Request, user: str, pace: Pace) -> Steps: ...


@dataclass(eq=False)
class Job:
    request: Request
    deliver: Callable[[Event | Exception], None]  # called on the engine's thread
    client: int = 0
    user: str = ""
    cancelled: threading.Event = field(default_factory=threading.Event)
    pace: Pace = field(default_factory=Pace)
    steps: Steps | None = None
    started: bool = False  # whether its Started event has been delivered
    estimated: bool = False  # whether `pace.unread` was worked out while it waited
    restarts: int = 0

    @property
    def owner(self) -> str | int:
        """Opening more clients gains a named user nothing."""
        return self.user or self.client

    @property
    def is_long(self) -> bool:
        return self.pace.unread > _KEYSTROKE_TOKENS

    def pause(self) -> None:
        """Give up the cache. What was computed stays in it."""
        if self.steps:
            self.steps.close()
            self.steps = None


class Scheduler:
    """Gives one step of the model in turn to each user, to their clients, and to their requests.

    Long prefills get fewer turns than keystrokes, and requests that only warm a cache go last.
    """

    def __init__(self) -> None:
        self._arrivals: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self._jobs: list[Job] = []  # the next in turn first
        self._last_asked: dict[int, float] = {}  # by client
        self._short_steps = 0  # since the last step of a long prefill
        self._jobs_since_trim = 0
        self.turn: object = None  # a new object for each turn, and None while there is no work

    def submit(self, job: Job) -> None:
        self._arrivals.put(job)

    def stop(self) -> None:
        self._arrivals.put(None)

    def run(self, engine: Answerer) -> None:
        """Work until stopped, sleeping while there is nothing to do."""
        while self._admit():
            for job in [job for job in self._jobs if job.cancelled.is_set()]:
                job.pause()
                self._jobs.remove(job)
            if self._jobs:
                self.turn = object()
                self._give_turn(self._next_job(engine), engine)
                self.turn = None
            if not self._jobs and self._jobs_since_trim >= _JOBS_BETWEEN_TRIMS:
                self._jobs_since_trim = 0
                return_free_memory()  # or the heap grows by megabytes for each thousand keys

    def abandon(self, error: Exception) -> None:
        """End the work in hand after `run` has failed, so that it can run again."""
        jobs, self._jobs, self.turn = self._jobs, [], None
        for job in jobs:
            job.deliver(error)
            with suppress(Exception):
                job.pause()

    def _admit(self) -> bool:
        while not self._jobs or not self._arrivals.empty():
            job = self._arrivals.get()
            if job is None:
                return False
            self._jobs.append(job)
            self._jobs_since_trim += 1
            now = time.monotonic()
            recent = {c: at for c, at in self._last_asked.items() if now - at < _ACTIVE_SECONDS}
            self._last_asked = recent | {job.client: now}
        return True

    def _next_job(self, engine: Answerer) -> Job:
        warming = [job for job in self._jobs if not job.request.max_tokens]
        asking = [job for job in self._jobs if job.request.max_tokens]
        if asking:
            for job in warming:
                job.pause()  # its cache may be the very one that a request needs
        able = (job for job in asking or warming if job.steps or self._finds_room(job, engine))
        first = next(able)
        if first.steps and first.is_long and self._short_steps < _STEPS_BEFORE_PREFILL:
            keystrokes = (job for job in able if not (job.steps and job.is_long))
            return next(keystrokes, first)
        return first

    def _finds_room(self, job: Job, engine: Answerer) -> bool:
        """The last cache is kept for keystrokes. With none left, they take a long prefill's."""
        running = [other for other in self._jobs if other.steps]
        if not running or engine.free_caches > 1:
            return engine.has_room(job.user)
        if any(other.owner == job.owner for other in running):
            return False
        long = [other for other in running if other.is_long]
        if long and not job.estimated:
            job.estimated = True
            with suppress(Exception):  # its own turn reports the failure
                job.pace.unread = engine.unread(job.request, job.user)
        longer = [other for other in long if other.pace.unread > _MUCH_SHORTER * job.pace.unread]
        if engine.free_caches:
            return engine.has_room(job.user) and (not (long and job.is_long) or bool(longer))
        patient = [other for other in longer if other.restarts < _MOST_RESTARTS]
        if patient and job.request.max_tokens:
            longest = max(patient, key=lambda other: other.pace.unread)
            longest.pause()
            longest.restarts += 1
            return engine.has_room(job.user)
        return False

    def _give_turn(self, job: Job, engine: Answerer) -> None:
        clients = {*self._last_asked, *(other.client for other in self._jobs)}
        job.pace.shared = len(clients) > 1
        if job.steps:
            self._short_steps = 0 if job.is_long else self._short_steps + 1
        if not _advance(job, engine):
            self._jobs.remove(job)
        self._jobs.sort(key=lambda o: (o.owner == job.owner, o.client == job.client, o is job))


def _advance(job: Job, engine: Answerer) -> bool:
    """Run up to the job's next step of the model, and say whether it has one."""
    try:
        job.steps = job.steps or engine.answer(job.request, job.user, job.pace)
        for event in job.steps:
            if event is None:
                return True
            if not (job.started and isinstance(event, Started)):
                job.deliver(event)
            job.started = True
    except Exception as error:
        job.deliver(error)
    return False
