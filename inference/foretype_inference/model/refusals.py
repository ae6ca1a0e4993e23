"""Remembers which default models the hub refused, and asks for them again off the start's path."""

import logging
import threading
import time
from contextlib import suppress
from pathlib import Path

from foretype_inference.api import ForetypeError
from foretype_inference.folders import cache_folder
from foretype_inference.model.presets import PRESETS

logger = logging.getLogger(__name__)

_REST_SECONDS = 24 * 3600
_AFTER_START_SECONDS = 20.0  # loading and the first requests have the processor to themselves


def remember(preset: str) -> None:
    with suppress(OSError):  # the next start asks again
        _note(preset).parent.mkdir(parents=True, exist_ok=True)
        _note(preset).touch()


def age(preset: str) -> float | None:
    """Seconds since the last refusal, if there was one."""
    with suppress(OSError):
        return abs(time.time() - _note(preset).stat().st_mtime)  # a clock may have been set back
    return None


def is_due(preset: str) -> bool:
    return (age(preset) or 0) > _REST_SECONDS


def retry_later(presets: list[str]) -> None:
    """Fetch the first that the hub now gives. If the process ends first, the next one goes on."""
    timer = threading.Timer(_AFTER_START_SECONDS, _retry, [presets])
    timer.name, timer.daemon = "refused default", True
    timer.start()


def _retry(presets: list[str]) -> None:
    from foretype_inference.model.download import download_folder

    for preset in presets:
        try:
            download_folder(PRESETS[preset].hub_id, lambda state: None, lambda config: None)
        except ForetypeError as error:
            logger.info("%s", error)
            remember(preset)
        else:
            with suppress(OSError):
                _note(preset).unlink()
            return


def _note(preset: str) -> Path:
    return cache_folder() / "refused" / preset
