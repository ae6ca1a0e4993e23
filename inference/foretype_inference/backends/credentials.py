"""What proves a user to a team's server, and which host may be shown it."""

import hashlib
import json
import os
import shlex
import ssl
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from platformdirs import user_state_path

from foretype_inference.api import ForetypeError
from foretype_inference.hosts import Host
from foretype_inference.user_files import read_toml

# Each key of the file, and the variable that wins over it.
_VARIABLES = {
    "username": "FORETYPE_MQTT_USERNAME",
    "password": "FORETYPE_MQTT_PASSWORD",
    "api-key": "FORETYPE_API_KEY",
    "ca-file": "FORETYPE_CA_FILE",
}
_SECRETS = ("password", "api-key")
_PLAIN_TEXT = "allow-plain-text"


@dataclass(frozen=True)
class Credentials:
    username: str | None = field(default=None, repr=False)
    password: str | None = field(default=None, repr=False)
    api_key: str | None = field(default=None, repr=False)
    ca_file: Path | None = field(default=None, repr=False)

    def tls_context(self) -> ssl.SSLContext:
        """Verifies a server and its name, against the CA file or else the system's authorities."""
        if not self.ca_file:
            import truststore  # Python's own default knows nothing of the Keychain on macOS

            return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            return ssl.create_default_context(cafile=self.ca_file)
        except OSError as error:
            cause = "it holds no certificate" if isinstance(error, ssl.SSLError) else error.strerror
            raise ForetypeError(
                f"Cannot read the file that ca-file or FORETYPE_CA_FILE names: {cause}."
            ) from None


def read_credentials(config_folder: Path, url: str) -> Credentials:
    """What may go to this backend or broker: the variables, over what is stored for its host."""
    host = Host.of(url)
    keys = ("username", "password") if host.scheme.startswith("mqtt") else ("api-key",)
    named = os.environ.get("FORETYPE_CREDENTIALS")
    path = Path(named).expanduser() if named else config_folder / "credentials.toml"
    stored = _read(path) if named or path.exists() else {}
    tables = {name.lower(): it for name, it in stored.items() if isinstance(it, dict)}
    own = {key: it for name in host.spellings for key, it in tables.get(name, {}).items()}
    values = {key: it for key in keys if (it := os.environ.get(_VARIABLES[key]) or own.get(key))}
    loose = {key: stored[key] for key in keys if stored.get(key) and key not in values}
    if loose and _owner(path, loose) not in (None, host.identity):
        loose = {}

    if (values | loose).keys() & _SECRETS and not (host.may_carry_secrets or own.get(_PLAIN_TEXT)):
        raise ForetypeError(
            f"The password or key would cross the network to {host.name} in plain text; use "
            f'{host.scheme}s://, or put {_PLAIN_TEXT} = true under ["{host.name}"] in {path}.'
        )
    if loose and (_owner(path, loose) or _owner(path, loose, host.identity)) == host.identity:
        values |= loose
    ca_file = None
    if named_ca := os.environ.get(_VARIABLES["ca-file"]):
        ca_file = Path(named_ca).expanduser()
    elif named_ca := own.get("ca-file") or stored.get("ca-file"):
        ca_file = path.parent / Path(named_ca).expanduser()  # an editor's folder may be anywhere
    return Credentials(
        values.get("username"), values.get("password"), values.get("api-key"), ca_file
    )


def _owner(path: Path, values: dict[str, str], claimant: str | None = None) -> str | None:
    """The host that values under no name were first used with. The first claim settles it."""
    secret = next((values[key] for key in _SECRETS if key in values), values.get("username"))
    name = hashlib.sha256(json.dumps([str(path.absolute()), secret]).encode()).hexdigest()[:32]
    record = user_state_path("foretype", appauthor=False) / "credential-hosts" / name
    try:
        if claimant:
            record.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with (
                tempfile.TemporaryDirectory(dir=record.parent) as folder,
                suppress(FileExistsError),
            ):
                Path(folder, name).write_text(claimant, encoding="utf-8")
                os.link(Path(folder, name), record)  # whole at once, and only for the first
        return record.read_text(encoding="utf-8") if record.exists() else None
    except OSError as error:
        raise ForetypeError(
            f"Cannot note in {record.parent} which host the credentials are for "
            f'({error.strerror}); in {path}, put a line ["HOST"] above them.'
        ) from None


def _read(path: Path) -> dict[str, Any]:
    try:
        values, mode = read_toml(path, "credentials"), path.stat().st_mode
    except OSError as error:
        raise ForetypeError(f"Cannot read the credentials file {path}: {error.strerror}.") from None
    hosts = [it for key, it in values.items() if isinstance(it, dict) and key not in _VARIABLES]
    loose = [(key, it) for key, it in values.items() if it not in hosts or key in _VARIABLES]
    entries = loose + [
        (key, it)
        for host in hosts
        for key, it in host.items()
        if not (key == _PLAIN_TEXT and isinstance(it, bool))
    ]
    if not all(key in _VARIABLES and isinstance(value, str) for key, value in entries):
        raise ForetypeError(
            f"The credentials file {path} may hold only {', '.join(_VARIABLES)}, each as text, and "
            f'{_PLAIN_TEXT} under a host, whose name needs quotes: ["gpu.example.com"].'
        )
    if any("/" in name for name in values):
        raise ForetypeError(
            f'In {path}, name a host alone, as in ["gpu.example.com"], not its URL.'
        )
    if os.name == "posix" and mode & 0o077 and any(key in _SECRETS for key, _ in entries):
        raise ForetypeError(
            "Other users can read or change the credentials file; "
            f"run chmod 600 {shlex.quote(str(path))}"
        )
    return values
