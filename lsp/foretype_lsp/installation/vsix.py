"""The packaged VS Code extension: found or built, then pointed at this installation."""

import hashlib
import io
import json
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from foretype_inference.api import ForetypeError
from foretype_inference.folders import cache_folder
from foretype_lsp.installation import places, programs

_BUILD_SECONDS = 900
NAME = "foretype.vsix"
INSTALLATION = "installation.json"


def pointing_here() -> bytes:
    """A copy of the package that names our Python. The same inputs give the same bytes."""
    entry = zipfile.ZipInfo(f"extension/{INSTALLATION}")
    entry.external_attr = 0o100644 << 16
    source, copy = _package(), io.BytesIO()
    try:
        with zipfile.ZipFile(source) as old, zipfile.ZipFile(copy, "w") as new:
            for member in old.infolist():
                if member.filename != entry.filename:
                    new.writestr(member, old.read(member))
            new.writestr(entry, json.dumps({"command": [places.python(), *places.ARGUMENTS]}))
    except zipfile.BadZipFile as error:
        raise ForetypeError(f"{source} is damaged; delete it and run this again.") from error
    return copy.getvalue()


def _package() -> Path:
    folder, sources = places.client_folder("vscode"), places.client_sources("vscode")
    built = folder / NAME
    if built.is_file():
        # A release's package is right by construction; a checkout's may be older than its sources.
        newest = max((folder / name).stat().st_mtime for name in sources)
        if folder.parent == places.PACKAGED or built.stat().st_mtime >= newest:
            return built
    digest = hashlib.sha256(repr(sources).encode()).hexdigest()[:16]
    cached = cache_folder() / "extensions" / f"{digest}.vsix"
    if not cached.is_file():
        _build(sources, cached)
    return cached


def _build(sources: dict[str, bytes], target: Path) -> None:
    npm = programs.find("npm")
    if not npm:
        raise ForetypeError(
            "This installation has only the extension's sources, and building them needs npm; "
            "install Node.js 20 or later, or install Foretype from a release wheel."
        )
    print("Building the extension with npm, which takes about a minute.", file=sys.stderr)
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, ignore_cleanup_errors=True) as folder:
        for name, content in sources.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(content)
        # The build's tools are dev dependencies, which NODE_ENV=production would leave out.
        for step in (["ci", "--include=dev"], ["run", "package"]):
            done = subprocess.run(
                [npm, *step],
                cwd=places.real(Path(folder)),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                timeout=_BUILD_SECONDS,
            )
            if done.returncode:
                log = target.with_suffix(".log")
                log.write_bytes(done.stdout)
                raise ForetypeError(f"`npm {' '.join(step)}` failed; its output is in {log}.")
        Path(folder, NAME).replace(target)
