"""A store of models, laid out as Ollama lays out its own."""

import hashlib
import json

OWN_HOST = "models.ollama.ai"


def add_to_store(store, model, weights=b"GGUF", tag="latest", place=f"{OWN_HOST}/library"):
    """Gives the manifest and the blob."""
    digest = hashlib.sha256(weights).hexdigest()
    manifest, blob = store / "manifests" / place / model / tag, store / f"blobs/sha256-{digest}"
    layers = [
        {"mediaType": "application/vnd.ollama.image.template", "digest": "sha256:" + "0" * 64},
        {"mediaType": "application/vnd.ollama.image.model", "digest": f"sha256:{digest}"},
    ]
    for file, data in (manifest, json.dumps({"layers": layers}).encode()), (blob, weights):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)
    return manifest, blob
