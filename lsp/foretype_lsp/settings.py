"""Every setting, declared once. Flags, TOML keys and editor keys all derive from `Settings`."""

# ruff: noqa: RUF009  (`_setting` returns a dataclass field)

import contextlib
import difflib
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal, Self, TypeVar, get_args

from platformdirs import user_config_path

from foretype_inference.api import (
    DEFAULT_TOKEN_BUDGET,
    LEAST_TOKEN_BUDGET,
    Device,
    ForetypeError,
    ModelOptions,
    Weights,
)
from foretype_inference.user_files import read_toml
from foretype_lsp.privacy.masks import masked
from foretype_lsp.privacy.names import is_pattern

T = TypeVar("T")

MAX_PATTERNS, MAX_PATTERN_CHARACTERS = 1000, 32_000  # from one source
MAX_KEYS = 1000
LONGEST_SNOOZE = 1440  # minutes
_LONGEST_QUOTE = 100  # characters of a bad key or value


@dataclass(frozen=True)
class ValueKind:
    """The values that a setting takes."""

    expected: str  # completes "must be ..."
    metavar: str
    parse: Callable[[object], object | None]  # None for a value of another kind


def _text(metavar: str) -> ValueKind:
    return ValueKind("text", metavar, lambda value: value if isinstance(value, str) else None)


def _one_of(*choices: str) -> ValueKind:
    return ValueKind(
        " or ".join(choices),
        "{" + ",".join(choices) + "}",
        lambda value: value if value in choices else None,
    )


def _whole(lowest: int, highest: int = 2**20, metavar: str = "N") -> ValueKind:
    def parse(value: object) -> int | None:
        # Flags arrive as text, and some editors' JSON has only floats.
        with contextlib.suppress(ValueError):
            number = int(str(value).removesuffix(".0"))
            if lowest <= number <= highest:
                return number
        return None

    return ValueKind(f"a whole number from {lowest} to {highest}", metavar, parse)


def _threshold(value: object) -> object | None:
    if value == "auto":
        return value
    with contextlib.suppress(ValueError):
        if 0 <= (number := float(str(value))) <= 1:
            return number
    return None


def _patterns(value: object) -> tuple[str, ...] | None:
    items = (
        re.split(r",(?![^{},]*+(?:,[^{},]*+){0,7}\})", value) if isinstance(value, str) else value
    )
    if isinstance(items, list | tuple) and all(isinstance(item, str) for item in items):
        # Each choice in braces is a pattern of its own.
        size = sum(len(it) * (1 + it.count(",")) for it in items)
        fits = len(items) <= MAX_PATTERNS and size <= MAX_PATTERN_CHARACTERS
        return tuple(it.strip() for it in items) if fits and all(map(is_pattern, items)) else None
    return None


def _backend(value: object) -> str | None:
    return value if isinstance(value, str) and _BACKEND_FORM.fullmatch(value) else None


# No user or password, which would show in process lists, statuses and logs.
_BACKEND_FORM = re.compile(
    r"local|(?:mqtts?|(?:vllm|llamacpp|ollama|openai)\+https?)://[^\s/@?#]+(?:/[^\s@?#]*)?"
)
_BACKEND = ValueKind(
    "local, or a URL with no credentials that starts with mqtt(s)://, vllm+http(s)://, "
    "llamacpp+http(s)://, ollama+http(s):// or openai+http(s)://",
    "{local,URL}",
    _backend,
)
_PATTERNS = ValueKind(
    f"a list of .gitignore patterns, with a limit of {MAX_PATTERNS:,} patterns and "
    f"{MAX_PATTERN_CHARACTERS:,} characters, no range that runs backwards, "
    "and in each at most one {a,b} of up to 8 choices",
    "PATTERN,...",
    _patterns,
)
_SWITCH = ValueKind(
    "true or false",
    "{true,false}",
    lambda value: {"true": True, "on": True, "false": False, "off": False}.get(str(value).lower()),
)


@dataclass(frozen=True)
class Spec:
    """What the flags, the user's file and the editor need to know about one setting."""

    kind: ValueKind
    help: str
    user_only: bool  # never taken from a place that a repository can write


def _setting(default: T, kind: ValueKind, help: str, *, user_only: bool = False) -> T:
    return field(default=default, metadata={"spec": Spec(kind, help, user_only)})


@dataclass(frozen=True)
class Settings:
    """The values in force. None leaves the choice to the engine."""

    model: str = _setting(
        "auto",
        _text("MODEL"),
        "a preset, hub id, folder, GGUF file or ollama:NAME (default: auto)",
        user_only=True,
    )
    format: str | None = _setting(
        None, _text("FORMAT"), "the prompt format (default: the model's own)", user_only=True
    )
    backend: str = _setting("local", _BACKEND, "where the model runs", user_only=True)
    device: Device = _setting(
        "auto", _one_of(*get_args(Device)), "what computes the model", user_only=True
    )
    weights: Weights = _setting("auto", _one_of(*get_args(Weights)), "how weights are held")
    threads: int | None = _setting(
        None, _whole(1, 256), "CPU threads for the model (default: by a measurement)"
    )
    token_budget: int | None = _setting(
        None,
        _whole(LEAST_TOKEN_BUDGET),
        f"the most tokens in a prompt (default: {DEFAULT_TOKEN_BUDGET}, or less on a slow machine)",
    )
    context: int | None = _setting(None, _whole(8), "tokens that the cache holds before it slides")
    chunk: int | None = _setting(None, _whole(1), "prompt tokens computed in one step")
    keep: int | None = _setting(None, _whole(0), "first tokens that a slide of the cache keeps")
    discard: int | None = _setting(None, _whole(1), "tokens that a slide of the cache drops")
    drafts: bool = _setting(
        True, _SWITCH, "guess tokens from the prompt and check them in one step"
    )
    reorder: bool = _setting(
        True, _SWITCH, "order infill prompts so that typing leaves the suffix cached"
    )
    deadline: int = _setting(
        2000,
        _whole(0, 3_600_000, "MS"),
        "milliseconds for an automatic request; 0 for no limit (default: 2000)",
    )
    threshold: float | Literal["auto"] = _setting(
        "auto",
        ValueKind("auto, or a number from 0 to 1", "{auto,P}", _threshold),
        "the least probability of an automatic suggestion (default: auto, which learns)",
    )
    automatic: bool = _setting(True, _SWITCH, "suggest while you type; false waits until you ask")
    snooze: int = _setting(
        0, _whole(0, LONGEST_SNOOZE, "MINUTES"), "make no automatic suggestions for this long"
    )
    in_comments: bool = _setting(True, _SWITCH, "suggest while you type in a comment")
    in_strings: bool = _setting(True, _SWITCH, "suggest while you type in a string")
    off_files: tuple[str, ...] = _setting((), _PATTERNS, "files that get no suggestions")
    secret_files: tuple[str, ...] = _setting(
        (), _PATTERNS, "more files that get no suggestions and reach no prompt"
    )
    next_edits: bool = _setting(True, _SWITCH, "after a change, offer the next one")
    index: bool = _setting(
        True, _SWITCH, "keep an index of the workspace in the cache folder; false deletes it"
    )

    # Where each value came from, by setting name. A default has no entry.
    sources: Mapping[str, str] = field(default_factory=dict, compare=False)
    # A sentence for each key that was given and not used.
    ignored: tuple[str, ...] = field(default=(), compare=False)

    # And for each bad value that a fallback stands in for.
    faults: tuple[str, ...] = field(default=(), compare=False)

    def model_options(self) -> ModelOptions:
        return ModelOptions(**{f.name: getattr(self, f.name) for f in fields(ModelOptions)})

    def updated(
        self,
        values: object,
        source: str,
        *,
        from_user: bool = True,
        fallback: "Settings | None" = None,
    ) -> Self:
        """Lay a table of values over these settings. Null and "" count as not given.

        `source` completes "the setting in ...". With a `fallback`, an unknown key is ignored,
        and a bad value gives way to the fallback's unless it decides where text goes.
        """
        if not isinstance(values, Mapping):
            # Lua writes an empty table as an empty list.
            if values is None or values == []:
                return self
            raise ForetypeError(f"The settings in {source} must be a table of names and values.")
        if len(values) > MAX_KEYS:
            raise ForetypeError(
                f"The settings in {source} are past the limit of {MAX_KEYS:,} keys."
            )
        changes: dict[str, Any] = {}
        ignored, faults = list(self.ignored), list(self.faults)
        kept: dict[str, Any] = {}
        for key, value in values.items():
            key = key[:_LONGEST_QUOTE]
            name = re.sub(r"-|(?<=[a-z])(?=[A-Z])", "_", key).lower()
            if value is None or value == "":
                continue
            if name not in SPECS:
                if not fallback:
                    raise ForetypeError(_unknown(key, source))
                ignored.append(_unknown(key, source))
            elif from_user or not SPECS[name].user_only:
                try:
                    changes[name] = _parse(name, value, source)
                except ForetypeError as error:
                    if not fallback or SPECS[name].user_only or name == "secret_files":
                        raise
                    kept[name] = getattr(fallback, name)
                    faults.append(str(error))
            elif value != getattr(self, name):
                ignored.append(
                    f"The setting {key} in {source} is ignored because a repository can write "
                    "there; give it as a flag, in your own file or in initializationOptions."
                )
        for name in changes.keys() & {"secret_files", "off_files"}:  # no source takes any away
            changes[name] = getattr(self, name) + changes[name]
        if changes.get("index") and not from_user:  # a repository may only switch it off
            del changes["index"]
        sources = {**self.sources, **dict.fromkeys(changes, source)}
        notes: dict[str, Any] = {"ignored": tuple(ignored), "faults": tuple(faults)}
        return replace(self, **kept | changes, sources=sources, **notes)


SPECS: Mapping[str, Spec] = {f.name: f.metadata["spec"] for f in fields(Settings) if f.metadata}


def key_of(name: str) -> str:
    """A setting's name as the user writes it in a flag or a file."""
    return name.replace("_", "-")


def _parse(name: str, value: object, source: str) -> object:
    kind = SPECS[name].kind
    parsed = kind.parse(value)
    if parsed is None:
        # A mistyped address may hold a password or a key anywhere.
        given = "" if kind is _BACKEND else f", not {_quoted(value)}"
        raise ForetypeError(
            f"The setting {key_of(name)} in {source} must be {kind.expected}{given}."
        )
    return parsed


def _quoted(value: object) -> str:
    text = re.sub(r"[^'\"/]*@", "…@", masked(repr(value)[: 10 * _LONGEST_QUOTE]))
    return text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "…"


def _unknown(key: str, source: str) -> str:
    close = difflib.get_close_matches(key, [key_of(name) for name in SPECS], n=1)
    ending = f"; did you mean {close[0]}?" if close else "."
    return f"There is no setting {_quoted(key)}, given in {source}{ending}"


def user_settings() -> Settings:
    """The defaults with the user's file over them."""
    return Settings().updated(user_values(), str(user_file()))


def user_file() -> Path:
    named = os.environ.get("FORETYPE_CONFIG")
    return Path(named or user_config_path("foretype", appauthor=False) / "config.toml").expanduser()


def user_values() -> dict[str, object]:
    """Only a file that the user named must exist."""
    path = user_file()
    try:
        return read_toml(path, "settings")
    except OSError as error:
        if isinstance(error, FileNotFoundError) and not os.environ.get("FORETYPE_CONFIG"):
            return {}
        raise ForetypeError(f"Cannot read the settings file {path}: {error.strerror}.") from error
