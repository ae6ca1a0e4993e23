"""Turn what the user called a model into a folder or a GGUF file, downloading it if need be.

A model that is already here costs no network call, and no import of the hub's client.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from foretype_inference.api import ForetypeError, StateListener
from foretype_inference.model import files, gguf_names, hub_cache, ollama_store, refusals
from foretype_inference.model.hub_failures import HubRefusedError, HubUnreachableError
from foretype_inference.model.names import InOllama, OnHub, identify
from foretype_inference.model.presets import CPU_DEFAULT, FALLBACKS, GPU_DEFAULT, PRESETS, Config

FitCheck = Callable[[Config], None]


@dataclass(frozen=True)
class Located:
    name: str
    path: Path  # a folder of safetensors, or a GGUF file
    format: str | None  # known only for a preset
    notes: tuple[str, ...] = ()


def locate(model: str, gpu: bool, report: StateListener, check_fits: FitCheck) -> Located:
    """Find a model's files, downloading them if need be.

    `check_fits` sees a folder's config before any weights are fetched, and raises to refuse.
    """
    if model == "auto":
        return _locate_default(GPU_DEFAULT if gpu else CPU_DEFAULT, report, check_fits)
    source = identify(model)
    path = on_this_machine(source)
    if path is None:
        from foretype_inference.model.download import download_folder, download_gguf

        assert isinstance(source, OnHub)
        if source.quant:
            path = download_gguf(source.hub_id, source.quant, report)
        else:
            path = download_folder(source.hub_id, report, check_fits)
    elif path.is_dir():
        if missing := files.first_missing(path):
            if file := min(path.glob("*.gguf"), default=None):
                raise ForetypeError(f"{path} holds GGUF files; name one, such as {file}.")
            raise files.lacks(f"in {path}", missing)
        check_fits(files.read_json(path / files.CONFIG))
    return _located(model, source, path)


def locate_tokenizer(model: str, report: StateListener) -> Located:
    """Find the config and tokenizer of a model that runs elsewhere. No weights are fetched."""
    source = identify(model)
    if isinstance(source, Path) and source.is_dir():
        if not (source / files.CONFIG).is_file():
            raise files.lacks(f"in {source}", files.CONFIG)
        return _located(model, source, source)
    if not isinstance(source, OnHub) or source.quant:
        raise ForetypeError(
            f"The model {model} is a GGUF file, which only the local backend reads; "
            "for a model server, name the preset, hub id or folder that it was made from."
        )
    if not (folder := hub_cache.tokenizer_folder(source.hub_id)):
        from foretype_inference.model.download import download_tokenizer

        folder = download_tokenizer(source.hub_id, report)
    return _located(model, source, folder)


def on_this_machine(source: Path | OnHub | InOllama) -> Path | None:
    """None only for what the hub has yet to give."""
    if isinstance(source, InOllama):
        return ollama_store.find(source.name)
    if isinstance(source, Path):
        return source if source.is_dir() else _first_part(source)
    if source.quant:
        return hub_cache.gguf_file(source.hub_id, source.quant)
    return hub_cache.model_folder(source.hub_id)


def _first_part(file: Path) -> Path:
    parts = gguf_names.parts_of(file.name)
    for name in parts:
        if not file.with_name(name).is_file():
            raise ForetypeError(f"The split model in {file.parent} lacks its part {name}.")
    return file.with_name(parts[0])


def _located(model: str, source: Path | OnHub | InOllama, path: Path) -> Located:
    if isinstance(source, OnHub) and source.preset:
        return Located(source.preset, path, PRESETS[source.preset].format)
    return Located(model, path, None)


def _locate_default(default: str, report: StateListener, check_fits: FitCheck) -> Located:
    """The first of the default and its fallbacks that can be had."""
    names = (default, *FALLBACKS)
    here = [hub_cache.model_folder(PRESETS[name].hub_id) is not None for name in names]
    outage: HubUnreachableError | None = None
    due: list[str] = []
    for index, name in enumerate(names):
        is_last = name == names[-1]
        if not here[index]:
            if outage:
                continue
            # With nothing here to stand in, the start needs the network anyway, so it asks again.
            if any(here[index:]) and refusals.age(name) is not None:
                if refusals.is_due(name) and fits(PRESETS[name].config, check_fits):
                    due.append(name)
                continue
        try:
            located = locate(name, False, report, check_fits)
        except HubRefusedError:
            if is_last:
                raise
            refusals.remember(name)
        except HubUnreachableError as error:
            outage = error
        except ForetypeError:
            # A fallback that does not fit gives way to the next, which is smaller.
            if name == default or is_last:
                raise
            if not here[index]:
                refusals.remember(name)  # or each start would ask the hub for its config
        else:
            if due:
                refusals.retry_later(due)
            cause = outage.cause if outage else "the hub refused it"
            note = (
                f"Using {name} in place of the default model {default}, because {cause}; "
                f"`--model {default}` tries again now."
            )
            return replace(located, notes=() if name == default else (note,))
    assert outage, "only an outage lets the last fallback be passed over"
    raise outage


def fits(config: Config, check_fits: FitCheck) -> bool:
    try:
        check_fits(config)
    except ForetypeError:
        return False
    return True
