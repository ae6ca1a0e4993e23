"""Brings one file into the Hugging Face cache, going on from where an earlier try stopped.

The client's own download starts from zero each time, and keeps whatever came with status 200.
This one uses the client's connection, layout and locks, so other programs share the files.
"""

import hashlib
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout
from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url
from huggingface_hub.utils import (  # type: ignore[attr-defined]
    build_hf_headers,
    get_session,
    hf_raise_for_status,
)

from foretype_inference.hosts import Host
from foretype_inference.model import hub_cache
from foretype_inference.model.hub_failures import HubUnreachableError, impostor, is_transport_error

_FRUITLESS_TRIES = 3
_PAUSE_SECONDS = 1.0
_STALLED_SECONDS = 120  # for another program that holds the file's lock
_CHUNK_BYTES = 2**16

Progress = Callable[[int], None]  # told how many of the file's bytes are here


def token() -> bool | None:
    """None lets the client send the user's token, which a mirror without TLS must not get."""
    return None if Host.of(constants.ENDPOINT).may_carry_secrets else False


@dataclass(frozen=True)
class HubFile:
    hub_id: str
    name: str
    commit: str
    etag: str
    size: int | None

    @classmethod
    def look_up(cls, hub_id: str, name: str, commit: str | None) -> Self:
        """As of a commit, or else of the main branch."""
        found = get_hf_file_metadata(hf_hub_url(hub_id, name, revision=commit), token=token())
        commit, etag = commit or found.commit_hash or "", found.etag or ""
        if not all(map(hub_cache.PLAIN_NAME.fullmatch, (commit, etag))):
            raise impostor(hub_id, name)
        return cls(hub_id, name, commit, etag, found.size)

    @property
    def path(self) -> Path:
        return hub_cache.repository(self.hub_id) / "snapshots" / self.commit / self.name

    @property
    def missing_bytes(self) -> int:
        if hub_cache.holds(self.path) or hub_cache.holds(self._blob, self.name):
            return 0
        return max((self.size or 0) - _size(self._partial), 0)

    def fetch(self, progress: Progress = lambda done: None) -> Path:
        for folder in (self._blob.parent, self.path.parent):
            folder.mkdir(parents=True, exist_ok=True)
        with self._locked(progress):
            if not hub_cache.holds(self.path):
                if not hub_cache.holds(self._blob, self.name):
                    self._download(progress)
                self._link()
            for leftover in self._partials():  # nobody writes to one without the lock
                leftover.unlink(missing_ok=True)
        return self.path

    @property
    def _blob(self) -> Path:
        return hub_cache.repository(self.hub_id) / "blobs" / self.etag

    @property
    def _partial(self) -> Path:
        return self._blob.with_name(f"{self.etag}.incomplete")

    def _partials(self) -> Iterator[Path]:
        """Ours, and those of the client, which gives each try a name of its own."""
        return self._blob.parent.glob(f"{self.etag}.*incomplete")

    @contextmanager
    def _locked(self, progress: Progress) -> Iterator[None]:
        """Waits for another program's download of this file, for as long as that grows."""
        folder = hub_cache.root() / ".locks" / hub_cache.repository(self.hub_id).name
        folder.mkdir(parents=True, exist_ok=True)
        lock, seen, since = FileLock(folder / f"{self.etag}.lock"), 0, time.monotonic()
        while not lock.is_locked:
            try:
                lock.acquire(timeout=_PAUSE_SECONDS)
            except Timeout:
                if (size := sum(map(_size, self._partials()))) != seen:
                    seen, since = size, time.monotonic()
                    progress(size)
                elif time.monotonic() > since + _STALLED_SECONDS:
                    cause = "another program's download of it has stalled"
                    raise HubUnreachableError(self.hub_id, cause) from None
        try:
            yield
        finally:
            lock.release()

    def _download(self, progress: Progress) -> None:
        # What an earlier try left may be at fault, so that earns a second try from the start.
        for _ in range(2 if _size(self._partial) else 1):
            self._receive_all(progress)
            if self._is_intact():
                self._partial.replace(self._blob)
                return
            self._partial.unlink()
        raise HubUnreachableError(self.hub_id, f"{self.name} arrived damaged")

    def _receive_all(self, progress: Progress) -> None:
        most, fruitless = _size(self._partial), 0
        while not self.size or _size(self._partial) < self.size:
            try:
                return self._receive(progress)
            except Exception as error:
                size = _size(self._partial)
                most, fruitless = max(most, size), 0 if size > most else fruitless + 1
                if fruitless == _FRUITLESS_TRIES or not is_transport_error(error):
                    raise
                time.sleep(_PAUSE_SECONDS)
        return None

    def _receive(self, progress: Progress) -> None:
        done = _size(self._partial) if self.size else 0
        headers = build_hf_headers(token=token()) | {"Accept-Encoding": "identity"}
        headers |= {"Range": f"bytes={done}-"} if done else {}
        url = hf_hub_url(self.hub_id, self.name, revision=self.commit)
        wait = constants.HF_HUB_DOWNLOAD_TIMEOUT
        # A redirect to another host, or from https to http, drops the token.
        with get_session().stream(
            "GET", url, headers=headers, timeout=wait, follow_redirects=True
        ) as response:
            hf_raise_for_status(response)
            chunks = response.iter_bytes(_CHUNK_BYTES)
            first = next(chunks, b"")
            if response.status_code != 206:  # not every mirror serves a range
                done = 0
            if not done and not self._may_be(first, response.headers):
                raise impostor(self.hub_id, self.name)
            with self._partial.open("ab" if done else "wb") as file:
                done += file.write(first)
                for chunk in chunks:
                    done += file.write(chunk)
                    progress(done)
                    if self.size and done > self.size:
                        return
                file.flush()
                os.fsync(file.fileno())
        # With no length in the answer, a broken connection looks like the file's end.
        if self.size and done < self.size:
            raise HubUnreachableError(self.hub_id, f"{self.name} arrived cut short")

    def _may_be(self, head: bytes, headers: Mapping[str, str]) -> bool:
        """Asked before a whole answer is written, so that a wrong one costs no earlier part."""
        length = None if "Content-Encoding" in headers else headers.get("Content-Length")
        differs = self.size and length and length != str(self.size)
        return not differs and hub_cache.starts_rightly(self.name, head)

    def _is_intact(self) -> bool:
        if self.size and _size(self._partial) != self.size:
            return False
        if not re.fullmatch(r"[0-9a-f]{64}", self.etag):  # a large file's ETag is its SHA-256
            return hub_cache.holds(self._partial, self.name)
        with self._partial.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == self.etag

    def _link(self) -> None:
        self.path.unlink(missing_ok=True)
        if not getattr(constants, "HF_HUB_DISABLE_SYMLINKS", False):
            with suppress(OSError):  # Windows lets few users make links
                return self.path.symlink_to(os.path.relpath(self._blob, self.path.parent))
        self._blob.replace(self.path)
        return None


def _size(path: Path) -> int:
    with suppress(FileNotFoundError):
        return path.stat().st_size
    return 0
