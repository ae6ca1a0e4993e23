"""Finds a model's GGUF file in Ollama's own folders, with no Ollama running."""

import json
import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from foretype_inference.api import ForetypeError
from foretype_inference.user_files import read_bytes

# Where the Linux service keeps its models: by Ollama's installer, and by distributions' packages.
_SYSTEM_STORES = (
    "/usr/share/ollama/.ollama/models",
    "/var/lib/ollama",
    "/var/lib/ollama/.ollama/models",
)
_LAYER = "application/vnd.ollama.image."
_DIGEST = re.compile(r"sha256[:-]([0-9a-fA-F]{64})")
_MOST_MANIFEST_BYTES = 2**20
_MOST_NAMES_SHOWN = 8


def stores() -> list[Path]:
    if named := os.environ.get("OLLAMA_MODELS"):
        return [Path(os.path.expanduser(named)).absolute()]  # noqa: PTH111 - never raises
    system = _SYSTEM_STORES if sys.platform == "linux" else ()
    return [Path(os.path.expanduser("~/.ollama/models")), *map(Path, system)]  # noqa: PTH111


def manifests() -> dict[str, Path]:
    """Each model's manifest, by the name that `ollama list` gives it. The first store wins."""
    found: dict[str, Path] = {}
    for store in stores():
        with suppress(OSError):
            for path in sorted(store.glob("manifests/*/*/*/*")):
                *place, tag = path.parts[-4:]
                if not tag.startswith("."):
                    found.setdefault(_shortest(place, tag), path)
    return found


def find(name: str) -> Path:
    """The GGUF file of `[host/][namespace/]model[:tag]`. As in Ollama, case does not count."""
    *place, last = name.lower().split("/")
    model, _, tag = last.partition(":")
    wanted, known = _shortest([*place, model], tag or "latest"), manifests()
    for candidate, manifest in known.items():
        if candidate.lower() == wanted:
            return weights_of(manifest)
    raise ForetypeError(f"Ollama has no model {name!r}{_instead(model, list(known))}.")


def weights_of(manifest: Path) -> Path:
    start = f"Ollama's manifest {manifest}"
    try:
        layers = json.loads(read_bytes(manifest, _MOST_MANIFEST_BYTES))["layers"] or []
        kinds = [layer["mediaType"] for layer in layers]
        digests = [it["digest"] for it in layers if it["mediaType"] == f"{_LAYER}model"]
    except OSError as error:
        raise ForetypeError(f"Cannot read {start}: {error.strerror}.") from error
    except (ValueError, LookupError, TypeError, RecursionError):
        raise ForetypeError(f"{start} is damaged; pull the model again.") from None
    if len(digests) != 1:
        raise ForetypeError(
            f"{start} names {len(digests) or 'no'} GGUF files, where one is needed."
        )
    if f"{_LAYER}adapter" in kinds:
        raise ForetypeError(f"{start} adds an adapter to its model, which Foretype cannot apply.")
    if not (digest := _DIGEST.fullmatch(str(digests[0]))):
        raise ForetypeError(
            f"{start} names a file outside the store's blobs; pull the model again."
        )
    blob = manifest.parents[4] / "blobs" / f"sha256-{digest[1]}"
    if not os.path.isfile(blob):  # noqa: PTH113 - Path.is_file raises in a closed folder
        raise ForetypeError(f"{start} names {blob}, which is missing; pull the model again.")
    return blob


def _shortest(place: list[str], tag: str) -> str:
    """Without Ollama's own host and its default namespace."""
    if len(place) == 3 and place[0].split(".")[-2:] == ["ollama", "ai"]:
        place = place[1:]
    if len(place) == 2 and place[0] == "library":
        place = place[1:]
    return f"{'/'.join(place)}:{tag}"


def _instead(model: str, known: list[str]) -> str:
    """Ends the sentence about an unknown name."""
    for store in stores():
        try:
            next((store / "manifests").iterdir(), None)
        except PermissionError:
            return f" that you may read; ask for access to {store}"
        except OSError:
            continue
    if not known:
        return f" in {stores()[0]}; pull it, or set OLLAMA_MODELS to where Ollama keeps its models"
    known.sort(key=lambda name: model not in name.lower())
    more = " and more" if len(known) > _MOST_NAMES_SHOWN else ""
    return f"; it has {', '.join(known[:_MOST_NAMES_SHOWN])}{more}"
