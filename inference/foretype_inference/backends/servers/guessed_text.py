"""A ModelText for a model whose tokenizer cannot be had. Its ids are bytes and markers.

They never leave this process: they let the one prompt builder cut a text prompt to size.
"""

import os
import re
from dataclasses import replace

import tokenizers

from foretype_inference.api import ForetypeError, ModelOptions, StateListener
from foretype_inference.backends.servers.model_text import ModelText
from foretype_inference.prompt.formats import FORMATS, Format, check_format_name
from foretype_inference.prompt.tokenizer import PrefixIndex, Tokenizer

# Relatives of the infilling models, which have their names and often their markers.
_NO_INFILL = re.compile(r"(qwen|deepseek)(?!.*code)|mamba|codellama.*(python|34b|70b)")


def load_or_guess(options: ModelOptions, report: StateListener) -> ModelText:
    """The setting `model` may be only the server's own name for it."""
    check_format_name(options.format or None)
    guessed = guessed_text(options.model, FORMATS[options.format or "prefix"])
    if options.model == "auto":
        return guessed
    try:
        return ModelText.load(options, report)
    except ForetypeError as error:
        # Path raises on an unknown user or an overlong name.
        folder = os.path.expanduser(options.model)  # noqa: PTH111
        if os.path.isdir(folder):  # noqa: PTH112
            raise
        return replace(guessed, why_guessed=str(error))


def format_by_name(name: str) -> Format:
    title = re.sub(r"[-_ ]", "", re.split(r"[/\\]", name.lower())[-1])
    named = (it for family, it in FORMATS.items() if family.replace("-", "") in title)
    return FORMATS["prefix"] if _NO_INFILL.search(title) else next(named, FORMATS["prefix"])


def guessed_text(name: str, format: Format) -> ModelText:
    level = tokenizers.pre_tokenizers.ByteLevel
    alphabet = {letter: token for token, letter in enumerate(sorted(level.alphabet()))}
    stock = tokenizers.Tokenizer(tokenizers.models.BPE(alphabet, []))
    stock.pre_tokenizer = level(add_prefix_space=False, use_regex=False)
    stock.add_special_tokens([*format.markers, *format.files.markers])
    tokenizer = Tokenizer(stock, {}, {})
    return ModelText(name, tokenizer, format, PrefixIndex(tokenizer), is_guessed=True)
