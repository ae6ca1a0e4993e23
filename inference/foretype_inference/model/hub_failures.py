"""Says in one sentence why a download failed, and whether that may pass."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from foretype_inference.api import ForetypeError


class HubRefusedError(ForetypeError):
    """The hub answered, and will not give this model."""


class HubUnreachableError(ForetypeError):
    """The hub gave no usable answer, which may pass."""

    def __init__(self, hub_id: str, cause: str) -> None:
        super().__init__(f"The model {hub_id} is not downloaded yet, and {cause}.")
        self.cause = cause


def impostor(hub_id: str, what: str) -> HubUnreachableError:
    return HubUnreachableError(
        hub_id,
        f"a web page or something else came in place of {what} "
        "(check your proxy, your network's sign-in page and HF_ENDPOINT)",
    )


@contextmanager
def plain_errors(hub_id: str) -> Iterator[None]:
    try:
        yield
    except ForetypeError:
        raise
    except Exception as error:  # the client's transports share no narrower base class
        raise _explain(hub_id, error) from error


def is_transport_error(error: BaseException) -> bool:
    return _is_a(error, "TransportError")


def _is_a(error: BaseException, kind: str) -> bool:
    """By name: that needs no import, and the client's releases differ in their HTTP library."""
    return any(base.__name__ == kind for base in type(error).__mro__)


def _explain(hub_id: str, error: Exception) -> ForetypeError:
    from huggingface_hub import errors

    if isinstance(error, errors.GatedRepoError):
        return HubRefusedError(
            f"The model {hub_id} is gated: accept its terms on its hub page, "
            "then run `hf auth login`."
        )
    if isinstance(error, errors.RepositoryNotFoundError):
        return HubRefusedError(
            f"There is no folder {hub_id}, and the hub has no model of that name "
            "(a private one needs `hf auth login`)."
        )
    if isinstance(error, errors.HfHubHTTPError):
        status = error.response.status_code
        if status in (407, 408, 429) or status >= 500:
            who = "your proxy wants a password" if status == 407 else "the hub cannot serve it now"
            return HubUnreachableError(hub_id, f"{who} (HTTP {status})")
        hint = "; your token may be stale, so run `hf auth login`" if status == 401 else ""
        return HubRefusedError(f"The hub refused to give {hub_id} (HTTP {status}){hint}.")
    if isinstance(error, errors.OfflineModeIsEnabled):
        return HubUnreachableError(hub_id, "HF_HUB_OFFLINE or TRANSFORMERS_OFFLINE forbids it")
    if isinstance(error, OSError) and error.errno and not _is_a(error, "SSLError"):
        return ForetypeError(f"Cannot save {hub_id} in the Hugging Face cache: {error.strerror}.")
    if _is_a(error, "JSONDecodeError") or isinstance(error, UnicodeDecodeError):
        return impostor(hub_id, "the list of its files")
    return HubUnreachableError(hub_id, _cause(error))


def _cause(error: BaseException) -> str:
    chain = [error]
    while (earlier := chain[-1].__cause__ or chain[-1].__context__) and earlier not in chain:
        chain.append(earlier)
    if isinstance(error, ImportError) and "socks" in str(error).lower():
        return "your SOCKS proxy needs the package socksio, which is not installed"
    if _is_a(error, "ProxyError"):
        return f"your proxy refused the connection ({_words(error)})"
    if _is_a(error, "TimeoutException"):
        return "the hub did not answer in time"
    for link in chain:
        if _is_a(link, "SSLCertVerificationError"):
            return "the hub's certificate is not trusted (SSL_CERT_FILE can name your network's)"
        if _is_a(link, "gaierror"):
            return "the name of the hub or of your proxy cannot be looked up"
    if _is_a(error, "ConnectError"):
        return f"the hub cannot be reached ({_words(error)})"
    if is_transport_error(error):
        return f"the connection to the hub broke ({_words(error)})"
    return f"the hub's client failed ({type(error).__name__}: {_words(error)})"


def _words(error: BaseException) -> str:
    """One line, without a proxy's password or a signed address's query."""
    line = str(error).strip().partition("\n")[0]
    return re.sub(r"^\[Errno -?\d+\] |(?<=//)[^/\s]*@|\?\S+", "", line)[:200].rstrip(".")
