"""What kind of thing the user's name for a model is. Reads no file, and asks no network."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from foretype_inference.api import ForetypeError
from foretype_inference.model.gguf_names import is_gguf
from foretype_inference.model.presets import PRESETS

OLLAMA = "ollama:"

# Any other name with no owner is likelier a mistyped preset or folder, and stays off the network.
_BARE_HUB_IDS = {"gpt2": "openai-community/gpt2"}
_WORD = r"\w(?:[\w.-]{0,94}\w)?"
_HUB_NAME = re.compile(rf"(?![^:]*(?:--|\.\.))({_WORD}/{_WORD})(?::(.+))?", re.ASCII)


@dataclass(frozen=True)
class OnHub:
    hub_id: str
    quant: str | None = None  # chooses a GGUF file
    preset: str | None = None


@dataclass(frozen=True)
class InOllama:
    name: str


def identify(model: str) -> Path | OnHub | InOllama:
    """A path wins only over a plain hub id, so a repository's files cannot pose as the rest."""
    for name, preset in PRESETS.items():
        if model.lower() in (name, preset.hub_id.lower()):
            return OnHub(preset.hub_id, preset=name)
    if model.lower().startswith(OLLAMA):
        return InOllama(model[len(OLLAMA) :])
    on_hub = _HUB_NAME.fullmatch(_BARE_HUB_IDS.get(model, model))
    if on_hub and on_hub[2]:
        return OnHub(on_hub[1], on_hub[2])
    path = os.path.expanduser(model)  # noqa: PTH111 - Path.expanduser raises on an unknown user
    if os.path.isdir(path) or os.path.isfile(path):  # noqa: PTH112, PTH113 - these never raise
        return Path(path).absolute()
    if is_gguf(model):
        raise ForetypeError(f"There is no file {model}.")
    if model.startswith("hf.co/") or re.fullmatch(r"[\w.-]+:[\w.-]+", model):
        raise ForetypeError(f"{model!r} looks like one of Ollama's names; say {OLLAMA}{model}.")
    if not on_hub:
        raise ForetypeError(
            f"The model {model!r} is not a folder, a GGUF file, a hub id (owner/name or "
            f"owner/name:QUANT), ollama:NAME or a preset ({', '.join(PRESETS)})."
        )
    return OnHub(on_hub[1])
