"""Fetch a model into the Hugging Face cache: the least that it needs, with progress.

This imports the hub's client, which is slow, so import it only to use the network.
"""

import re
import shutil
import uuid
from collections.abc import Callable, Iterable
from pathlib import Path

import psutil
from huggingface_hub import HfApi

from foretype_inference.api import ForetypeError, State, StateListener
from foretype_inference.model import files, gguf_names, hub_cache
from foretype_inference.model.hub_failures import plain_errors
from foretype_inference.model.presets import Config
from foretype_inference.model.sizes import size_text
from foretype_inference.model.transfer import HubFile, token

_LISTING_SECONDS = 15
_LEAVES_ITS_FOLDER = re.compile(r"^/|(?:^|/)\.\.(?:/|$)|[\\:\0]")


def download_folder(
    hub_id: str, report: StateListener, check_fits: Callable[[Config], None]
) -> Path:
    report(State("loading", f"Looking up {hub_id}"))
    with plain_errors(hub_id):
        offered = _offered(hub_id)
        weights = _safetensors_in(hub_id, offered)
        config = HubFile.look_up(hub_id, files.CONFIG, None)
        folder = config.fetch().parent
        _name_as_main(config)
        check_fits(files.read_json(config.path))
        if weights == files.INDEX:
            HubFile.look_up(hub_id, files.INDEX, config.commit).fetch()
        # Weights go last, so a folder that has them all has everything.
        wanted = [name for name in files.OPTIONAL if name in offered]
        wanted += [files.TOKENIZER, *files.weight_names(folder)]
        _fetch_all(hub_id, _look_up(hub_id, wanted, config.commit), report)
    return folder


def download_gguf(hub_id: str, quant: str, report: StateListener) -> Path:
    """Fetches every part, and gives the first."""
    model = f"{hub_id}:{quant}"
    report(State("loading", f"Looking up {model}"))
    with plain_errors(hub_id):
        name, *others = _gguf_in(hub_id, quant, _offered(hub_id))
        first = HubFile.look_up(hub_id, name, None)
        parts = [first, *_look_up(hub_id, others, first.commit)]
        _fetch_all(model, parts, report, in_memory=True)
        if not hub_cache.model_folder(hub_id):  # which a newer commit would hide
            _name_as_main(first)
    return first.path


def download_tokenizer(hub_id: str, report: StateListener) -> Path:
    """A folder with the config and the tokenizer."""
    report(State("loading", f"Downloading the tokenizer of {hub_id}"))
    with plain_errors(hub_id):
        offered = _offered(hub_id)
        _require(hub_id, offered, files.CONFIG, files.TOKENIZER)
        config = HubFile.look_up(hub_id, files.CONFIG, None)
        # The tokenizer goes last, so a folder that has it has the rest.
        wanted = [*offered.intersection(files.OPTIONAL), files.TOKENIZER]
        for file in (config, *_look_up(hub_id, wanted, config.commit)):
            file.fetch()
        _name_as_main(config)
    return config.path.parent


def check_offered(hub_id: str, quant: str | None) -> None:
    """Raises as a download would for a wrong name, and fetches no file."""
    with plain_errors(hub_id):
        if quant:
            _gguf_in(hub_id, quant, _offered(hub_id))
        else:
            _safetensors_in(hub_id, _offered(hub_id))


def _offered(hub_id: str) -> set[str]:
    listing = HfApi(token=token()).model_info(hub_id, timeout=_LISTING_SECONDS).siblings or []
    return {file.rfilename for file in listing if not _LEAVES_ITS_FOLDER.search(file.rfilename)}


def _safetensors_in(hub_id: str, offered: set[str]) -> str:
    """The file of weights, or the index of several."""
    weights = files.WEIGHTS
    if weights not in offered:
        if files.INDEX in offered:
            weights = files.INDEX
        elif quants := gguf_names.by_quant(offered):
            raise ForetypeError(
                f"The model {hub_id} has only GGUF files; "
                f"name one as {hub_id}:QUANT, where QUANT is {_either(quants)}."
            )
    _require(hub_id, offered, files.CONFIG, weights, files.TOKENIZER)
    return weights


def _gguf_in(hub_id: str, quant: str, offered: set[str]) -> list[str]:
    if not (quants := gguf_names.by_quant(offered)):
        raise ForetypeError(f"The model {hub_id} has no GGUF files; name it without :{quant}.")
    if not (first := gguf_names.choose(offered, quant)):
        raise ForetypeError(f"The model {hub_id} comes as {_either(quants)}, not as {quant}.")
    parts = gguf_names.parts_of(first)
    _require(hub_id, offered, *parts)
    return parts


def _either(choices: Iterable[str]) -> str:
    *others, last = sorted(choices)
    return f"{', '.join(others)} or {last}" if others else last


def _require(hub_id: str, offered: set[str], *names: str) -> None:
    for name in names:
        if name not in offered:
            raise files.lacks(hub_id, name)


def _look_up(hub_id: str, names: list[str], commit: str) -> list[HubFile]:
    """All of one commit, though the branch may move meanwhile."""
    return [HubFile.look_up(hub_id, name, commit) for name in names]


def _fetch_all(
    model: str, wanted: list[HubFile], report: StateListener, in_memory: bool = False
) -> None:
    total = sum(file.size or 0 for file in wanted)
    missing = sum(file.missing_bytes for file in wanted)
    hub_cache.root().mkdir(parents=True, exist_ok=True)
    if missing > (free := shutil.disk_usage(hub_cache.root()).free):
        raise ForetypeError(
            f"Downloading {model} needs {size_text(missing)} but its disk has {size_text(free)} "
            "free; make room, or set HF_HOME to a folder on another disk."
        )
    if in_memory and total > (free := psutil.virtual_memory().available):
        raise ForetypeError(
            f"The model {model} needs at least {size_text(total)} of memory, and "
            f"{size_text(free)} is free; choose a smaller model or quantization."
        )
    progress = _Percentages(f"Downloading {model} ({size_text(total)})", total, report)
    progress.reach(total - missing)
    for file in wanted:
        file.fetch(progress.reach)
        progress.pass_file(file.size or 0)


def _name_as_main(file: HubFile) -> None:
    """Later starts find the files by this, with no network."""
    reference = hub_cache.repository(file.hub_id) / "refs" / "main"
    reference.parent.mkdir(exist_ok=True)
    new = reference.parents[1] / f"{uuid.uuid4().hex}.partial"
    try:
        new.write_text(file.commit, encoding="ascii")
        new.replace(reference)
    finally:
        new.unlink(missing_ok=True)


class _Percentages:
    """Reports each whole percent once, and never goes back."""

    def __init__(self, message: str, total: int, report: StateListener) -> None:
        self._message, self._total, self._report = message, max(total, 1), report
        self._passed, self._percent = 0, -1

    def reach(self, done: int) -> None:
        """`done` counts from the start of the file in hand."""
        percent = min(100 * (self._passed + done) // self._total, 100)
        if percent > self._percent:
            self._percent = percent
            self._report(State("loading", self._message, percent / 100))

    def pass_file(self, size: int) -> None:
        self._passed += size
        self.reach(0)
