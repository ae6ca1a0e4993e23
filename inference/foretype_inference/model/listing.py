"""The presets and the models on this machine, and what can be told of each without loading it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import psutil

from foretype_inference.api import ForetypeError, ModelOptions
from foretype_inference.model import files, gguf_names, hub, hub_cache, lm_studio, ollama_store
from foretype_inference.model.checkpoint import Checkpoint, open_checkpoint
from foretype_inference.model.placement import Processor, check_unquantized
from foretype_inference.model.presets import PRESETS, Config
from foretype_inference.model.shape import read_shape
from foretype_inference.model.weights import check_ends
from foretype_inference.prompt.formats import FORMATS, guess_format

Source = Literal["preset", "hub", "ollama", "lm-studio"]

_CAUSAL_CLASSES = ("ForCausalLM", "LMHeadModel")


@dataclass(frozen=True)
class ListedModel:
    name: str  # as --model takes it
    source: Source
    path: Path | None = None  # None until a preset is downloaded
    size: int | None = None  # bytes on disk, or about those of the download
    infill: bool | None = None
    fits: bool | None = None  # in the processor's free memory
    problem: str | None = None  # why it cannot be used


def list_models(options: ModelOptions) -> list[ListedModel]:
    processor = Processor(options)
    entries = [_preset(name, processor) for name in PRESETS]
    for entry in (*_in_hub_cache(), *_in_ollama()):
        entries.append(_examined(entry, processor))
    for path in lm_studio.model_paths():
        entries.append(_examined(ListedModel(str(path), "lm-studio", path), processor))
    return entries


def open_sound(path: Path) -> Checkpoint:
    """Raises for what can be found wrong at once."""
    if path.is_dir() and (missing := files.first_missing(path)):
        raise files.lacks(f"in {path}", missing)
    checkpoint = open_checkpoint(path)
    check_unquantized(checkpoint.config)
    if checkpoint.shape:
        check_ends(checkpoint.shape, checkpoint.tensor)
    return checkpoint


def _preset(name: str, processor: Processor) -> ListedModel:
    preset = PRESETS[name]
    infill = FORMATS[preset.format].infill
    if folder := hub_cache.model_folder(preset.hub_id):
        return _examined(ListedModel(name, "preset", folder, infill=infill), processor)
    shape = read_shape(preset.config)
    assert shape
    return ListedModel(
        name,
        "preset",
        None,
        2 * shape.parameters,
        infill,
        hub.fits(preset.config, processor.check_fits),
    )


def _in_hub_cache() -> Iterator[ListedModel]:
    of_presets = {preset.hub_id.lower() for preset in PRESETS.values()}
    for hub_id in hub_cache.hub_ids():
        folder, ggufs = hub_cache.snapshot(hub_id), hub_cache.gguf_files(hub_id)
        if folder and hub_id.lower() not in of_presets:
            # With no weights it is only a tokenizer, or nothing of ours.
            with suppress(OSError):
                if (folder / files.CONFIG).exists() and any(folder.glob("*.safetensors")):
                    yield ListedModel(hub_id, "hub", folder)
        for quant, name in gguf_names.by_quant(ggufs).items():
            yield ListedModel(f"{hub_id}:{quant}", "hub", ggufs[name])


def _in_ollama() -> Iterator[ListedModel]:
    for name, manifest in ollama_store.manifests().items():
        entry = ListedModel(f"ollama:{name}", "ollama")
        try:
            yield replace(entry, path=ollama_store.weights_of(manifest))
        except ForetypeError as error:
            yield replace(entry, problem=str(error))


def _examined(entry: ListedModel, processor: Processor) -> ListedModel:
    if not (path := entry.path):
        return entry
    try:
        checkpoint = open_sound(path)
        config, size = checkpoint.config, sum(it.stat().st_size for it in checkpoint.files)
        fits = (
            hub.fits(config, processor.check_fits)
            if checkpoint.shape
            else _fits_as_stock(config, size)
        )
        infill = entry.infill
        if infill is None:
            infill = guess_format(entry.name, config, checkpoint.markers()).infill
    except ForetypeError as error:
        return replace(entry, problem=str(error))
    except OSError as error:
        return replace(entry, problem=f"Cannot read {path}: {error.strerror}.")
    return replace(entry, size=size, infill=infill, fits=fits)


def _fits_as_stock(config: Config, size: int) -> bool:
    """By the files' size in float32, since asking transformers would take seconds."""
    classes = config.get("architectures")
    if isinstance(classes, list) and classes and not str(classes[0]).endswith(_CAUSAL_CLASSES):
        raise ForetypeError(f"Its class, {classes[0]}, is not that of a causal language model.")
    is_16_bit = "16" in str(config.get("dtype") or config.get("torch_dtype"))
    return size * (2 if is_16_bit else 1) <= psutil.virtual_memory().available
