"""Which connections may carry a password, a key or a token."""

import ipaddress
import os
from contextlib import suppress
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlsplit

from foretype_inference.api import ForetypeError

_PORTS = {"http": 80, "https": 443, "mqtt": 1883, "mqtts": 8883}


@dataclass(frozen=True)
class Host:
    scheme: str
    name: str
    port: int

    @classmethod
    def of(cls, url: str) -> Self:
        try:
            parts = urlsplit(url)
            scheme = parts.scheme.rpartition("+")[2]
            return cls(scheme, parts.hostname or "", parts.port or _PORTS[scheme])
        except (ValueError, KeyError):
            raise ForetypeError("The server's URL has no valid host and port.") from None

    @property
    def spellings(self) -> tuple[str, str]:
        """As a user may write it; the exact one last."""
        name = f"[{self.name}]" if ":" in self.name else self.name
        return self.name, f"{name}:{self.port}"

    @property
    def identity(self) -> str:
        """On this machine each port is another program. Elsewhere, a move to TLS changes it."""
        return self.spellings[self._is_loopback]

    @property
    def may_carry_secrets(self) -> bool:
        allowed = os.environ.get("FORETYPE_PLAIN_TEXT_HOSTS", "").lower().replace(",", " ").split()
        is_named = any(it in allowed for it in self.spellings)
        return self.scheme.endswith("s") or self._is_loopback or is_named

    @property
    def _is_loopback(self) -> bool:
        with suppress(ValueError):
            return ipaddress.ip_address(self.name).is_loopback
        return self.name == "localhost"
