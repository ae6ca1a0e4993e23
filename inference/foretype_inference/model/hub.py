"""Turn what the user called a model (`auto`, a preset, a hub id or a folder) into a folder."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]

from foretype_inference.api import ForetypeError, StateListener
from foretype_inference.folders import cache_folder
from foretype_inference.model import files
from foretype_inference.model.download import (
    HubRefusedError,
    HubUnreachableError,
    download,
    download_tokenizer,
    downloaded,
)
from foretype_inference.model.presets import CPU_DEFAULT, FALLBACKS, GPU_DEFAULT, PRESETS, Config

FitCheck = Callable[[Config], None]

# Any other name with no owner is likelier a mistyped preset or folder, and stays off the network.
_BARE_HUB_IDS = {"gpt2": "openai-community/gpt2"}


@dataclass(frozen=True)
class Located:
    name: str
    path: Path  # a folder of safetensors, or a GGUF file
    format: str | None  # known only for a preset
    notes: tuple[str, ...] = ()


def locate(model: str, gpu: bool, report: StateListener, check_fits: FitCheck) -> Located:
    """Find a model's files, downloading them if need be.

    `check_fits` sees the model's config before any weights are fetched, and raises to refuse.
    """
    if model == "auto":
        return _locate_default(GPU_DEFAULT if gpu else CPU_DEFAULT, report, check_fits)
    name, source, format = _identify(model)
    if isinstance(source, Path):
        return Located(name, _checked(source, check_fits), format)
    return Located(name, _from_hub(source, report, check_fits), format)


def locate_tokenizer(model: str, report: StateListener) -> Located:
    """Find the config and tokenizer of a model that runs elsewhere. No weights are fetched."""
    name, source, format = _identify(model)
    folder = source if isinstance(source, Path) else download_tokenizer(source, report)
    if not (folder / files.CONFIG).is_file():
        raise files.lacks(f"in {folder}", files.CONFIG)
    return Located(name, folder, format)


def _identify(model: str) -> tuple[str, Path | str, str | None]:
    """A model's name, its folder or hub id, and a preset's format."""
    for name, preset in PRESETS.items():
        if model.lower() in (name, preset.hub_id.lower()):
            return name, preset.hub_id, preset.format
    folder = os.path.expanduser(model)  # noqa: PTH111 - Path.expanduser raises on an unknown user
    if model and os.path.isdir(folder):  # noqa: PTH112 - Path.is_dir raises on an overlong name
        return model, Path(folder).absolute(), None
    hub_id = _BARE_HUB_IDS.get(model, model)
    if not _is_hub_id(hub_id):
        raise ForetypeError(
            f"The model {model!r} is not a folder, a hub id (owner/name) "
            f"or a preset ({', '.join(PRESETS)})."
        )
    return model, hub_id, None


def _locate_default(default: str, report: StateListener, check_fits: FitCheck) -> Located:
    """The first of the default and its fallbacks that can be had."""
    names = (default, *FALLBACKS)
    reason, outage = "refused it", None
    for name in names:
        # Remembering a refusal lets later starts stay off the network.
        refusal = cache_folder() / "refused" / name
        is_last = name == names[-1]
        if not downloaded(PRESETS[name].hub_id) and (outage or (refusal.exists() and not is_last)):
            continue
        try:
            located = _locate_preset(name, report, check_fits)
        except HubRefusedError:
            if is_last:
                raise
            with suppress(OSError):
                refusal.parent.mkdir(parents=True, exist_ok=True)
                refusal.touch()
        except HubUnreachableError as error:
            reason, outage = "cannot be reached", error
        except ForetypeError:
            # A fallback that does not fit gives way to the next, which is smaller.
            if name == default or is_last:
                raise
        else:
            note = (
                f"Using {name} in place of the default model {default}, because the hub {reason}; "
                f"`--model {default}` tries again."
            )
            return replace(located, notes=() if name == default else (note,))
    assert outage, "only an outage lets the last fallback be passed over"
    raise outage


def _locate_preset(name: str, report: StateListener, check_fits: FitCheck) -> Located:
    preset = PRESETS[name]
    return Located(name, _from_hub(preset.hub_id, report, check_fits), preset.format)


def _from_hub(hub_id: str, report: StateListener, check_fits: FitCheck) -> Path:
    if folder := downloaded(hub_id):
        return _checked(folder, check_fits)
    return download(hub_id, report, check_fits)


def _checked(folder: Path, check_fits: FitCheck) -> Path:
    if missing := files.first_missing(folder):
        raise files.lacks(f"in {folder}", missing)
    check_fits(files.read_json(folder / files.CONFIG))
    return folder


def _is_hub_id(model: str) -> bool:
    try:
        validate_repo_id(model)
    except HFValidationError:
        return False
    return "/" in model
