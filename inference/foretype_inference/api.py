"""What an editor-facing program knows about a model: text goes in, text streams out.

Tokens, markers and tensors stay behind this interface. Standard library only, so that
importing it costs the language server nothing.
"""

from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass
from typing import Literal, Protocol

DEFAULT_TOKEN_BUDGET = 1024
LEAST_TOKEN_BUDGET = 16
# No tokenizer averages more on real text, so a caller may slice a file to this many
# characters for each token of the budget without starving the prompt.
CHARACTERS_PER_TOKEN = 12
SNIPPET_SHARE = 0.4  # of the token budget, at most
MOST_NAMES = 1000  # in a request

Device = Literal["auto", "cpu", "cuda", "mps"]
Weights = Literal["auto", "float32", "bfloat16", "int8", "int4"]


class ForetypeError(Exception):
    """A failure that the user can act on. Its message is one sentence, shown as it is."""


class DeviceLostError(ForetypeError):
    """The GPU has failed in a way that only a new process mends."""


@dataclass(frozen=True)
class ModelOptions:
    """Which model to load and how to run it. None leaves the choice to the engine."""

    model: str = "auto"
    format: str | None = None
    device: Device = "auto"
    weights: Weights = "auto"
    threads: int | None = None
    token_budget: int | None = None
    context: int | None = None
    chunk: int | None = None
    keep: int | None = None
    discard: int | None = None
    drafts: bool = True


@dataclass(frozen=True)
class ModelInfo:
    """What was loaded, with every open choice made."""

    model: str
    format: str
    infill: bool  # whether the model sees the suffix
    device: str
    kernels: str  # "native-avx2", "torch", ...
    weights: str
    threads: int
    token_budget: int
    notes: tuple[str, ...] = ()  # sentences for the user, such as why a fallback is in use
    # Known on a GPU, and where the threads or the budget were chosen by measuring.
    prompt_tokens_per_second: float | None = None
    token_ms: float | None = None
    worker_pid: int | None = None  # where another process of this machine holds the model


@dataclass(frozen=True)
class State:
    """A backend's health. `ready` means that a request would succeed now."""

    state: Literal["loading", "ready", "error"]
    message: str
    fraction: float | None = None  # of the current loading stage, where known


StateListener = Callable[[State], None]


@dataclass(frozen=True)
class Snippet:
    """Whole lines from elsewhere in the project, for the model to read before the prefix."""

    path: str
    text: str


@dataclass(frozen=True)
class Request:
    """The text around a cursor, with `\\n` line ends. It is complete in itself."""

    path: str  # relative, with forward slashes; empty for an unsaved buffer
    prefix: str
    suffix: str
    max_tokens: int = 64  # 0 only warms the cache
    max_lines: int | None = None  # spares the step that the reader's own stop would waste
    snippets: tuple[Snippet, ...] = ()  # the most useful first; those that fit their share are used
    offset: int = 0  # characters of the file before `prefix`, which keep the window's start still
    heal: bool = True  # take back the last tokens, for the model to retype
    comment: str = "#"  # starts a comment in this file's language, for the headings of snippets
    # In a format that has the suffix after the prefix, this many of the prefix's last characters
    # go after both, so that typing leaves the suffix cached. None keeps the family's own order.
    typed: int | None = None
    headroom: int = 0  # place the window as it will be once this many more tokens are typed
    threshold: float = 0.0  # the answer may end once its probability is under this
    # If given, the answer may not end while it is blank, nor start with one of these texts.
    avoid: tuple[str, ...] | None = None
    # If given, the answer starts with one of these, and a word ends there. A backend that cannot
    # steer its model gives no text.
    names: tuple[str, ...] = ()


@dataclass(frozen=True)
class Started:
    """The first event of an answer, sent before the prompt is computed."""

    prompt_tokens: int
    reused_tokens: int


@dataclass(frozen=True)
class Piece:
    """The next whole characters after the cursor, and how sure the model is of them."""

    text: str
    logprob: float
    tokens: int = 1


@dataclass(frozen=True)
class Finished:
    """The last event: the model ended the text itself, or a limit of the request did."""

    reason: Literal["end", "limit"]
    logprob: float = 0.0  # of the model's choice to end


Event = Started | Piece | Finished


class Backend(Protocol):
    """A source of completions. Each implementation takes a StateListener when it is made."""

    async def ready(self) -> ModelInfo:
        """Start if need be, and wait until a request would succeed, or raise ForetypeError.

        Cancelling the wait does not cancel the loading.
        """

    def generate(self, request: Request) -> AsyncGenerator[Event, None]:
        """Stream Started, any Pieces, then Finished; or raise ForetypeError.

        Closing the stream cancels the work, so read it inside `contextlib.aclosing`.
        """

    async def close(self) -> None:
        """Stop all work and release the model."""
