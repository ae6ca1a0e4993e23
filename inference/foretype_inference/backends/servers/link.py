"""JSON over HTTP to one server, and to nowhere else: no redirect and no proxy."""

import asyncio
import json
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager
from typing import Any

import httpx

from foretype_inference.api import ForetypeError
from foretype_inference.backends.credentials import Credentials
from foretype_inference.backends.servers.address import OPENAI_STYLE, ServerAddress
from foretype_inference.backends.servers.failures import ServerError, refusal, unreachable

PATIENCE_SECONDS = 60.0
_CONNECT_SECONDS = 4.0
_IDLE_SECONDS = 4.0  # the servers drop an idle connection after 5
_LONGEST_REPLY = 2**26  # bytes; the longest honest one is a vocabulary


class HttpLink:
    def __init__(self, address: ServerAddress, credentials: Credentials) -> None:
        """Reads certificates from disk, so make it on a thread."""
        self.address = address
        key = (credentials.api_key or "").strip()
        if not (key.isascii() and key.isprintable()):
            raise ForetypeError("The API key holds a character that HTTP cannot carry.")
        self._has_key = bool(key)
        try:
            self._client = httpx.AsyncClient(
                base_url=address.base,
                headers={"Authorization": f"Bearer {key}"} if key else {},
                verify=credentials.tls_context(),
                trust_env=False,
                limits=httpx.Limits(keepalive_expiry=_IDLE_SECONDS),
            )
            if not 0 < (self._client.base_url.port or 1) < 2**16:
                raise httpx.InvalidURL("port")
        except (httpx.InvalidURL, ValueError):
            raise ForetypeError(f"{address.host} is not a valid host and port.") from None

    async def ask(self, route: str, body: object = None, patience: float | None = None) -> Any:
        """The reply to a GET, or to a POST if there is a body."""
        async with self._exchange(route, body, patience) as response:
            return await asyncio.to_thread(json.loads, await self._whole(response))

    async def stream(self, route: str, body: object) -> AsyncGenerator[Any, None]:
        """Each object of server-sent events. Closing it hangs up."""
        is_empty = True
        async with (
            self._exchange(route, body) as response,
            aclosing(self._lines(response)) as lines,
        ):
            async for line in lines:
                if (data := line.removeprefix(b"data:").strip()).startswith(b"{"):
                    is_empty = False
                    yield self._checked(json.loads(data))
        if is_empty:  # such as a gateway's page for signing in
            raise ServerError(f"{self.address} gave no completion; check the URL.")

    async def close(self) -> None:
        await self._client.aclose()

    @contextmanager
    def expecting_its_form(self) -> Iterator[None]:
        """Around code that takes a reply apart."""
        try:
            yield
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
            product, host = self.address.product, self.address.host
            kind = f"an {product}" if product == OPENAI_STYLE else product
            raise ServerError(f"The server at {host} does not answer as {kind} does.") from None

    @asynccontextmanager
    async def _exchange(
        self, route: str, body: object, patience: float | None = None
    ) -> AsyncIterator[httpx.Response]:
        patience = patience or PATIENCE_SECONDS
        request = self._client.build_request(
            "GET" if body is None else "POST",
            route,
            json=body,
            timeout=httpx.Timeout(patience, connect=_CONNECT_SECONDS),
        )
        try:
            async with aclosing(await self._send(request)) as response:
                if not response.is_success:
                    words = (await self._whole(response)).decode(errors="replace")
                    raise refusal(self.address, response.status_code, words, self._has_key)
                yield response
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise unreachable(self.address, error) from None
        except httpx.TimeoutException:
            slow = f"{self.address} is too slow or full: it gave no answer in {patience:g} s."
            raise ServerError(slow) from None
        except (httpx.HTTPError, OSError):
            raise self._lost() from None

    async def _send(self, request: httpx.Request) -> httpx.Response:
        for _ in range(2):  # a kept connection may close just as it is used again
            if not self._client.is_closed:
                try:
                    return await self._client.send(request, stream=True)
                except (httpx.RemoteProtocolError, httpx.ReadError, httpx.WriteError):
                    continue
        # A server that wants TLS hangs up on plain HTTP without a word.
        hint = "; if it needs TLS, use https" if request.url.scheme == "http" else ""
        raise ServerError(f"The connection to {self.address} broke off before any reply{hint}.")

    def _lost(self) -> ServerError:
        return ServerError(f"The connection to {self.address} broke off.")

    def _checked(self, event: Any) -> Any:
        """A stream that began well can still end in an error."""
        if not (error := event.get("error")):
            return event
        code = error.get("code") if isinstance(error, dict) else None
        words = json.dumps(error)
        unnumbered = 400 if "context length" in words else 500  # LM Studio gives no status
        status = code if isinstance(code, int) and 400 <= code < 600 else unnumbered
        raise refusal(self.address, status, words, self._has_key)

    async def _whole(self, response: httpx.Response) -> bytes:
        async with aclosing(self._lines(response)) as lines:
            return b"\n".join([line async for line in lines])

    async def _lines(self, response: httpx.Response) -> AsyncGenerator[bytes, None]:
        """httpx's own lines also end at U+2028, which JSON may hold as it is."""
        parts: list[bytes] = []
        size = 0
        async for chunk in response.aiter_bytes():
            if (size := size + len(chunk)) > _LONGEST_REPLY:
                raise ServerError(f"{self.address} sent a reply that is too long.")
            *ends, rest = chunk.split(b"\n")
            for end in ends:
                yield b"".join([*parts, end])
                parts = []
            parts.append(rest)
        yield b"".join(parts)
