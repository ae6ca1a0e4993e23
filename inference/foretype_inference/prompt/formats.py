"""Each model family's prompt layout, as data, and how a checkpoint's family is recognised.

Granite's layout was chosen by exact matches with its real weights: the suffix first gains 8 points
over the prefix first, and its chat template or file markers gain nothing. The other layouts follow
their makers', and are checked only for their token ids.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Any, Literal

from foretype_inference.api import ForetypeError
from foretype_inference.prompt.files import COMMENTED, FileLayout, Text, headed
from foretype_inference.prompt.tokenizer import Tokenizer


class Slot(Enum):
    """A place in a layout for the user's text."""

    PREFIX = auto()
    SUFFIX = auto()


@dataclass(frozen=True)
class Format:
    name: str
    bos: Literal["always", "never", "as the tokenizer does"]
    layout: tuple[str | Slot, ...]  # a string is the spelling of a marker
    files: FileLayout = COMMENTED
    # Whether the suffix starts on the next line, which leaves the line break to the model. It can
    # then end a line with the token that it learnt, such as `)\n`.
    writes_line_break: bool = False
    names_new_file: bool = False  # or the model would have to guess a nearly empty file's language

    @property
    def infill(self) -> bool:
        """Whether the model sees the suffix."""
        return Slot.SUFFIX in self.layout

    @property
    def markers(self) -> tuple[str, ...]:
        return tuple(part for part in self.layout if isinstance(part, str))

    def shown_of(self, suffix: str) -> str:
        if not self.infill:
            return ""
        return suffix.removeprefix("\n") if self.writes_line_break else suffix

    def bos_ids(self, tokenizer: Tokenizer) -> tuple[int, ...]:
        """What each context starts with: one BOS, or nothing."""
        wanted = self.bos == "always" or (self.bos != "never" and tokenizer.adds_bos)
        return (tokenizer.bos_id,) if wanted and tokenizer.bos_id is not None else ()


_P, _S = Slot.PREFIX, Slot.SUFFIX
_PIPED = ("<|fim_prefix|>", _P, "<|fim_suffix|>", _S, "<|fim_middle|>")
_JOINED = ("<|fim_prefix|>", "<|fim_suffix|>", _S, "<|fim_middle|>", _P)
# DeepSeek's bars are the full-width ones.
_BEGIN, _HOLE, _END = (f"<\uff5cfim▁{name}\uff5c>" for name in ("begin", "hole", "end"))

_PATH = Text("{path}\n")
_QWEN_FILES = FileLayout(
    opening=("<|repo_name|>", Text("project\n")),
    before=("<|file_sep|>", _PATH),
    after=(),
    current=("<|file_sep|>", _PATH),
    in_prefix=False,
)
_STARCODER_FILES = FileLayout(
    opening=("<repo_name>", Text("project")),
    before=("<file_sep>", _PATH),
    after=(),
    current=("<file_sep>",),
    in_prefix=False,
    prefix_heading=(_PATH,),
)
_MELLUM_FILES = FileLayout((), ("<filename>", _PATH), (), ("<filename>", _PATH), in_prefix=False)
_GEMMA_FILES = FileLayout((), (_PATH,), ("<|file_separator|>",), (_PATH,), in_prefix=False)

FORMATS = {
    format.name: format
    for format in (
        Format("codellama", "always", ("<PRE>", "<SUF>", _S, "<MID>", _P)),
        Format("codellama-psm", "always", ("<PRE>", _P, "<SUF>", _S, "<MID>")),
        Format("mistral", "always", (_P,)),
        Format("codestral", "always", ("[SUFFIX]", _S, "[PREFIX]", _P), headed("+++++ {path}\n")),
        Format("qwen", "never", _PIPED, _QWEN_FILES),
        Format("granite", "never", _JOINED, writes_line_break=True, names_new_file=True),
        Format("deepseek", "always", (_BEGIN, _P, _HOLE, _S, _END), headed("#{path}\n")),
        Format(
            "starcoder",
            "never",
            ("<fim_prefix>", _P, "<fim_suffix>", _S, "<fim_middle>"),
            _STARCODER_FILES,
        ),
        Format(
            "mellum",
            "never",
            ("<fim_suffix>", _S, "<fim_prefix>", _P, "<fim_middle>"),
            _MELLUM_FILES,
            names_new_file=True,
        ),
        Format("codegemma", "always", _PIPED, _GEMMA_FILES),
        Format(
            "seed-coder",
            "as the tokenizer does",
            ("<[fim-suffix]>", _S, "<[fim-prefix]>", _P, "<[fim-middle]>"),
        ),
        Format("prefix", "as the tokenizer does", (_P,)),
    )
}

# Many unrelated models borrow a vocabulary with Qwen's or StarCoder's markers in it.
_INFILL_ARCHITECTURES = {"", "llama", "mistral", "qwen2", "starcoder2", "gpt_bigcode", "granite"}
_CODELLAMA_WITHOUT_INFILL = re.compile(r"code.?llama.*(python|34b|70b)")
_GENERAL_QWEN = re.compile(r"qwen3|qwq|qwen.*\db\b")
_CODELLAMA_34B_WIDTH = 8192  # and 70B's
_CODESTRAL_WIDTH = 6144


def check_format_name(requested: str | None) -> None:
    if requested is not None and requested not in FORMATS:
        raise ForetypeError(f"Unknown format {requested!r}: choose one of {', '.join(FORMATS)}.")


def choose_format(
    requested: str | None, name: str, config: dict[str, Any], tokenizer: Tokenizer
) -> Format:
    """The requested format, or else the one that the checkpoint called `name` was trained on."""
    rows = config.get("vocab_size")
    limit = rows if isinstance(rows, int) else tokenizer.size
    # A marker is of no use if the model has no row for it.
    markers = {marker for marker, token in tokenizer.markers.items() if token < limit}
    has_bos = tokenizer.bos_id is not None
    if requested is None:
        return guess_format(name, config, markers, has_bos)
    check_format_name(requested)
    if missing := _missing(FORMATS[requested], markers, has_bos):
        raise ForetypeError(
            f"The {requested} format needs {', '.join(missing)}, which {name} does not have."
        )
    return FORMATS[requested]


def guess_format(
    name: str, config: dict[str, Any], markers: Collection[str], has_bos: bool = True
) -> Format:
    return next(
        FORMATS[family]
        for family, trained in _trained_on(_titles(name, config), config, markers).items()
        if trained and not _missing(FORMATS[family], markers, has_bos)
    )


def _missing(format: Format, markers: Collection[str], has_bos: bool) -> list[str]:
    missing = [marker for marker in format.markers if marker not in markers]
    return missing + ["a BOS token"] * (format.bos == "always" and not has_bos)


def _titles(name: str, config: dict[str, Any]) -> str:
    """What the checkpoint is called, without the owner or the folders that it lies in."""
    paths = (name, str(config.get("_name_or_path", "")))
    # In the hub's cache, the name is two folders up.
    return " ".join(
        Path(re.sub(r"[/\\]snapshots[/\\]\w+[/\\]?$", "", path)).name.lower() for path in paths
    )


def _trained_on(title: str, config: dict[str, Any], markers: Collection[str]) -> dict[str, bool]:
    """By preference: whether having a format's markers would mean that the model knows them."""
    architecture = str(config.get("model_type", ""))
    width = config.get("hidden_size")
    for_code = "code" in title
    plausible = for_code or "granite" in title or architecture in _INFILL_ARCHITECTURES
    gemma = "<|file_separator|>" in markers
    return {
        "codellama": width != _CODELLAMA_34B_WIDTH and not _CODELLAMA_WITHOUT_INFILL.search(title),
        "codestral": "mamba" not in title
        and ("codestral" in title or (width == _CODESTRAL_WIDTH and "mistral" not in title)),
        "granite": "granite" in title or architecture.startswith("granite"),
        "qwen": not gemma and plausible and (for_code or not _GENERAL_QWEN.search(title)),
        "deepseek": True,
        "mellum": "mellum" in title,
        "starcoder": plausible,
        "codegemma": gemma,
        "seed-coder": True,
        "mistral": architecture in ("mistral", "mixtral") and "<s>" in markers,
        "prefix": True,
    }
