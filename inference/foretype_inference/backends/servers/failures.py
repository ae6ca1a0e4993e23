"""Why a server did not answer, in our own words: its words may quote the prompt or the key."""

import ssl
from socket import gaierror

from foretype_inference.api import ForetypeError
from foretype_inference.backends.servers.address import ServerAddress

_KEY_PLACES = "FORETYPE_API_KEY or api-key under this host's name in credentials.toml"


class ServerError(ForetypeError):
    """The server is of no use for now."""


class LoadingError(ServerError):
    """The server will be of use soon."""


class RequestError(ServerError):
    """The server refused one request, and may take the next."""


class NotFoundError(ServerError):
    """The server lacks a route or a model."""


def refusal(server: ServerAddress, status: int, words: str, has_key: bool) -> ServerError:
    """For an HTTP status and the text that came with it."""
    words = words.lower()
    if status == 403 and not words and server.product == "Ollama":
        # Ollama has no keys. On a loopback address it refuses any name for itself but its own.
        return ServerError(
            f"{server} refused access (HTTP 403): its gateway must send localhost as the Host, "
            f"or wants another key in {_KEY_PLACES}."
        )
    if status in (401, 403):
        if has_key:
            return ServerError(f"{server} refused the API key; check {_KEY_PLACES}.")
        return ServerError(f"{server} wants an API key; set {_KEY_PLACES}.")
    if status == 503 and "loading" in words:
        return LoadingError(f"{server} is loading its model.")
    if status in (429, 503):
        return ServerError(f"{server} is full or unavailable (HTTP {status}).")
    if status in (502, 504):
        return ServerError(f"{server} is down or slow behind its gateway (HTTP {status}).")
    if 300 <= status < 400:
        return ServerError(f"{server} redirects elsewhere; give the final URL as the backend.")
    if status in (404, 405):
        return NotFoundError(f"{server} has no such route or model (HTTP {status}); check the URL.")
    if status >= 500 and "memory" in words:
        return ServerError(f"{server} has too little memory for the model.")
    if status >= 500:
        return ServerError(f"{server} failed (HTTP {status}); its own log says why.")
    if "context" in words:
        return RequestError(f"The prompt is too long for {server}; lower token-budget.")
    if "invalid token" in words or "out of vocab" in words:
        return RequestError(f"{server} lacks tokens of the prompt; check the setting model.")
    return RequestError(f"{server} refused the request (HTTP {status}); its own log says why.")


def unreachable(server: ServerAddress, error: BaseException | None) -> ServerError:
    """For a connection that could not be made."""
    while error:
        if isinstance(error, ssl.SSLCertVerificationError):
            return ServerError(
                f"The certificate of {server} is not trusted ({error.verify_message.rstrip('.')}); "
                "FORETYPE_CA_FILE or ca-file in credentials.toml names a private authority."
            )
        if isinstance(error, ssl.SSLError):
            return ServerError(f"{server} does not speak TLS; check for http or https in the URL.")
        if isinstance(error, gaierror):
            return ServerError(f"Cannot reach {server}: the host's name is not known.")
        error = error.__cause__ or error.__context__
    # vLLM takes no connection until it has loaded its model.
    return ServerError(f"Cannot reach {server}: it is down or starting, or the address is wrong.")
