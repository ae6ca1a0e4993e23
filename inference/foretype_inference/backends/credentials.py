"""What proves a user to a team's server, and which host may be shown it."""

import hashlib
import ipaddress
import json
import os
import shlex
import ssl
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from platformdirs import user_state_path

from foretype_inference.api import ForetypeError
from foretype_inference.user_files import read_toml

# Each key of the file, and the variable that wins over it.
_VARIABLES = {
    "username": "FORETYPE_MQTT_USERNAME",
    "password": "FORETYPE_MQTT_PASSWORD",
    "api-key": "FORETYPE_API_KEY",
    "ca-file": "FORETYPE_CA_FILE",
}
_SECRETS = ("password", "api-key")
_PLAIN_TEXT, _PLAIN_TEXT_HOSTS = "allow-plain-text", "FORETYPE_PLAIN_TEXT_HOSTS"
_PORTS = {"http": 80, "https": 443, "mqtt": 1883, "mqtts": 8883}


@dataclass(frozen=True)
class Credentials:
    username: str | None = field(default=None, repr=False)
    password: str | None = field(default=None, repr=False)
    api_key: str | None = field(default=None, repr=False)
    ca_file: Path | None = field(default=None, repr=False)

    def tls_context(self) -> ssl.SSLContext:
        """Verifies a server and its name, against the CA file or else the system's authorities."""
        try:
            return ssl.create_default_context(cafile=self.ca_file)
        except OSError as error:
            cause = "it holds no certificate" if isinstance(error, ssl.SSLError) else error.strerror
            raise ForetypeError(
                f"Cannot read the file that ca-file or FORETYPE_CA_FILE names: {cause}."
            ) from None


@dataclass(frozen=True)
class _Target:
    scheme: str
    host: str
    port: int

    @property
    def names(self) -> tuple[str, str]:
        """As a user may write it; the exact one last."""
        return self.host, f"{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"

    @property
    def keys(self) -> tuple[str, ...]:
        return ("username", "password") if self.scheme.startswith("mqtt") else ("api-key",)

    @property
    def is_private(self) -> bool:
        """Whether nobody on the network can read what is sent."""
        with suppress(ValueError):
            if ipaddress.ip_address(self.host).is_loopback:
                return True
        return self.scheme.endswith("s") or self.host == "localhost"


def read_credentials(config_folder: Path, url: str) -> Credentials:
    """What may go to this backend or broker: the variables, over what is stored for its host."""
    target = _target(url)
    named = os.environ.get("FORETYPE_CREDENTIALS")
    path = Path(named).expanduser() if named else config_folder / "credentials.toml"
    stored = _read(path) if named or path.exists() else {}
    tables = {name.lower(): it for name, it in stored.items() if isinstance(it, dict)}
    own = {key: it for name in target.names for key, it in tables.get(name, {}).items()}
    given = {key: value for key in target.keys if (value := os.environ.get(_VARIABLES[key]))}
    values = {key: own[key] for key in target.keys if own.get(key)}
    loose = {key: stored[key] for key in target.keys if stored.get(key) and not values}
    if loose.keys() <= given.keys():
        loose = {}
    owner = _owner(path, loose) if loose else None
    values = (loose if owner in (None, target.names[1]) else {}) | values | given

    allowed = os.environ.get(_PLAIN_TEXT_HOSTS, "").lower().replace(",", " ").split()
    is_allowed = target.is_private or own.get(_PLAIN_TEXT) or set(allowed) & set(target.names)
    if not is_allowed and values.keys() & _SECRETS:
        raise ForetypeError(
            f"The password or key would cross the network to {target.host} in plain text; use "
            f'{target.scheme}s://, or put {_PLAIN_TEXT} = true under ["{target.host}"] in {path}.'
        )
    if loose and owner is None and _owner(path, loose, target.names[1]) != target.names[1]:
        values = given  # another editor was first
    ca_file = None
    if named_ca := os.environ.get(_VARIABLES["ca-file"]):
        ca_file = Path(named_ca).expanduser()
    elif named_ca := own.get("ca-file") or stored.get("ca-file"):
        ca_file = path.parent / Path(named_ca).expanduser()  # an editor's folder may be anywhere
    return Credentials(
        values.get("username"), values.get("password"), values.get("api-key"), ca_file
    )


def _target(url: str) -> _Target:
    try:
        parts = urlsplit(url)
        scheme = parts.scheme.rpartition("+")[2]
        return _Target(scheme, parts.hostname or "", parts.port or _PORTS[scheme])
    except (ValueError, KeyError):
        raise ForetypeError("The backend's URL has no valid host and port.") from None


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
    if os.name == "posix" and mode & 0o077 and any(key in _SECRETS for key, _ in entries):
        raise ForetypeError(
            "Other users can read or change the credentials file; "
            f"run chmod 600 {shlex.quote(str(path))}"
        )
    return values
