"""Fetch a model into the Hugging Face cache: the least that it needs, with progress."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from huggingface_hub import (
    HfApi,
    constants,
    errors,
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    try_to_load_from_cache,
)
from tqdm import tqdm

from foretype_inference.api import ForetypeError, State, StateListener
from foretype_inference.hosts import Host
from foretype_inference.model import files
from foretype_inference.model.presets import Config

_LISTING_SECONDS = 15


class HubRefusedError(ForetypeError):
    """The hub answered, and will not give this model."""


class HubUnreachableError(ForetypeError):
    """The hub gave no usable answer, which may pass."""


def downloaded(hub_id: str) -> Path | None:
    """The folder of a complete earlier download. Makes no network call."""
    config = try_to_load_from_cache(hub_id, files.CONFIG)
    if not isinstance(config, str):
        return None
    folder = Path(config).parent
    return None if files.first_missing(folder) else folder


def download(hub_id: str, report: StateListener, check_fits: Callable[[Config], None]) -> Path:
    report(State("loading", f"Looking up {hub_id}"))
    with _plain_errors(hub_id):
        offered = _offered(hub_id)
        sharded = files.INDEX in offered and files.WEIGHTS not in offered
        for name in (files.CONFIG, files.INDEX if sharded else files.WEIGHTS, files.TOKENIZER):
            if name not in offered:
                raise files.lacks(hub_id, name)

        folder = _fetch(hub_id, files.CONFIG).parent
        check_fits(files.read_json(folder / files.CONFIG))
        if sharded:
            _fetch(hub_id, files.INDEX)

        # Weights go last, so a folder that has them all has everything.
        wanted = [name for name in files.OPTIONAL if name in offered]
        wanted += [files.TOKENIZER, *files.weight_names(folder)]
        sizes = {
            name: get_hf_file_metadata(hf_hub_url(hub_id, name), token=_token()).size or 0
            for name in wanted
            if not (folder / name).is_file()
        }
        total, free = sum(sizes.values()), shutil.disk_usage(folder).free
        if total > free:
            raise ForetypeError(
                f"Downloading {hub_id} needs {_size(total)} but its disk has {_size(free)} free; "
                "make room, or set HF_HOME to a folder on another disk."
            )

        progress = _Progress(f"Downloading {hub_id} ({_size(total)})", total, report)
        done = 0
        for name, size in sizes.items():
            _fetch(hub_id, name, progress, done)
            done += size
            progress.reach(done)
    return folder


def download_tokenizer(hub_id: str, report: StateListener) -> Path:
    """A folder with the config and the tokenizer. Makes no network call if there is one."""
    if isinstance(cached := try_to_load_from_cache(hub_id, files.TOKENIZER), str):
        folder = Path(cached).parent
        if (folder / files.CONFIG).is_file():
            return folder
    report(State("loading", f"Downloading the tokenizer of {hub_id}"))
    with _plain_errors(hub_id):
        offered = _offered(hub_id)
        for name in (files.CONFIG, files.TOKENIZER):
            if name not in offered:
                raise files.lacks(hub_id, name)
        # The tokenizer goes last, so a folder that has it has the rest.
        for name in (files.CONFIG, *offered.intersection(files.OPTIONAL)):
            _fetch(hub_id, name)
        return _fetch(hub_id, files.TOKENIZER).parent


def _token() -> bool | None:
    """None lets the client send the user's token, which a mirror without TLS must not get."""
    return None if Host.of(constants.ENDPOINT).may_carry_secrets else False


def _offered(hub_id: str) -> set[str]:
    listing = HfApi(token=_token()).model_info(hub_id, timeout=_LISTING_SECONDS).siblings or []
    return {file.rfilename for file in listing}


class _Progress:
    """Reports each whole percent once, and never goes back."""

    def __init__(self, message: str, total: int, report: StateListener) -> None:
        self._message, self._total, self._report = message, max(total, 1), report
        self._percent = -1
        self.reach(0)

    def reach(self, done: float) -> None:
        percent = min(int(100 * done / self._total), 100)
        if percent > self._percent:
            self._percent = percent
            self._report(State("loading", self._message, percent / 100))


def _fetch(hub_id: str, name: str, progress: _Progress | None = None, done: int = 0) -> Path:
    class Bar(tqdm):  # type: ignore[type-arg]
        """The hub client tells its progress only to a tqdm. This one draws nothing."""

        def __init__(self, **options: Any) -> None:
            super().__init__(initial=options.get("initial", 0), disable=True)

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            if progress:
                progress.reach(done + self.n)

    return Path(hf_hub_download(hub_id, name, tqdm_class=Bar, token=_token()))


@contextmanager
def _plain_errors(hub_id: str) -> Iterator[None]:
    try:
        yield
    except ForetypeError:
        raise
    except Exception as error:  # the client's transports share no narrower base class
        raise _explain(hub_id, error) from error


def _explain(hub_id: str, error: BaseException) -> ForetypeError:
    if isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__:
        error = error.__cause__
    if isinstance(error, errors.GatedRepoError):
        return HubRefusedError(
            f"The model {hub_id} is gated: accept its terms on its hub page, "
            "then run `hf auth login`."
        )
    if isinstance(error, errors.RepositoryNotFoundError):
        return HubRefusedError(
            f"There is no folder {hub_id}, and the hub has no model of that name "
            "(a private one needs `hf auth login`)."
        )
    if isinstance(error, errors.HfHubHTTPError):
        status = error.response.status_code
        if status == 429 or status >= 500:
            return HubUnreachableError(f"The hub cannot serve {hub_id} now (HTTP {status}).")
        return HubRefusedError(f"The hub refused to give {hub_id} (HTTP {status}).")
    if isinstance(error, OSError) and error.errno:
        return ForetypeError(f"Cannot save {hub_id} in the Hugging Face cache: {error.strerror}.")
    return HubUnreachableError(
        f"The model {hub_id} is not downloaded yet, and the hub cannot be reached."
    )


def _size(count: int) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{max(count / 1e6, 1):.0f} MB"
