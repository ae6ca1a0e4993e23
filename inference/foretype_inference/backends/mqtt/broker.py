"""Where a broker is, why it cannot be used, and when to try it again."""

import asyncio
import random
import socket
import ssl
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NoReturn, Self
from urllib.parse import urlsplit

from aiomqtt.exceptions import MqttConnectError

from foretype_inference.api import ForetypeError
from foretype_inference.backends.credentials import Credentials

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_BAD_ACCOUNT = (134, 135)  # MQTT 5's "bad user name or password" and "not authorized"

_FIRST_DELAY = 0.1
_LONGEST_DELAY = 5.0
_LONGEST_DELAY_IF_REFUSED = 60.0
_STEADY_SECONDS = 1.0  # a connection that lasted this long resets the delay


class UnreachableError(ForetypeError):
    """A failure that may pass with no change to the settings."""


class LostError(UnreachableError):
    """A connection that worked has ended."""


@dataclass(frozen=True)
class Broker:
    host: str
    port: int
    tls: bool

    @classmethod
    def at(cls, url: str) -> Self:
        """The error never quotes the URL, which may hold a password."""
        try:
            parts = urlsplit(url)
            usual_port, extras = (
                _PORTS[parts.scheme],
                parts.path.strip("/") or set(url) & set("@?#"),
            )
            if parts.hostname and parts.hostname.encode("idna") and parts.port != 0 and not extras:
                return cls(parts.hostname, parts.port or usual_port, parts.scheme == "mqtts")
        except (ValueError, KeyError):
            pass
        raise ForetypeError(
            "A broker's URL must be mqtt://HOST[:PORT] or mqtts://HOST[:PORT], "
            "with no credentials and no path."
        )

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"broker at {host}:{self.port}"

    def why_not(self, error: Exception) -> ForetypeError:
        """Explain a failure to connect."""
        cause = error.__context__ or error  # aiomqtt keeps only the words of a socket's error
        if isinstance(error, ForetypeError):
            return error
        if isinstance(error, MqttConnectError):
            if error.rc in _BAD_ACCOUNT:
                return ForetypeError(
                    f"The {self} refused the user name or password; set them under its host's name "
                    "in credentials.toml, or in FORETYPE_MQTT_USERNAME and FORETYPE_MQTT_PASSWORD."
                )
            return UnreachableError(f"The {self} refused the connection ({error.rc}).")
        if isinstance(cause, ssl.SSLCertVerificationError):
            return ForetypeError(
                f"The TLS certificate of the {self} cannot be trusted "
                f"({cause.verify_message.rstrip('.')}); "
                "name your team's authority in ca-file or FORETYPE_CA_FILE."
            )
        if isinstance(cause, socket.gaierror):
            return UnreachableError(f"The host of the {self} cannot be found.")
        if self.tls and isinstance(cause, ssl.SSLError | ConnectionResetError):
            return UnreachableError(f"The {self} failed to start TLS; check the port and scheme.")
        if isinstance(cause, OSError) and cause.strerror:
            return UnreachableError(f"Cannot reach the {self}: {cause.strerror}.")
        hint = "" if self.tls else "; if it needs TLS, use mqtts://"
        return UnreachableError(f"The {self} does not answer{hint}.")


async def keep_trying(
    use: Callable[[Credentials], Awaitable[None]],
    read_credentials: Callable[[], Credentials],
    on_failure: Callable[[ForetypeError], None],
) -> NoReturn:
    """Use the broker until that fails, then again after a growing pause."""
    delay = _FIRST_DELAY
    while True:
        began, longest = time.monotonic(), _LONGEST_DELAY
        try:
            await use(await asyncio.to_thread(read_credentials))  # the user may have mended them
        except ForetypeError as error:
            on_failure(error)
            if not isinstance(error, UnreachableError):
                longest = _LONGEST_DELAY_IF_REFUSED
            elif isinstance(error, LostError) and time.monotonic() - began > _STEADY_SECONDS:
                delay = _FIRST_DELAY
        delay = min(delay, longest)
        await asyncio.sleep(delay * random.uniform(0.5, 1))  # a team must not return all at once
        delay *= 2
