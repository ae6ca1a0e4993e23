"""All that is needed of a model that runs elsewhere: its tokenizer and its prompt format."""

from dataclasses import dataclass
from typing import Self

from foretype_inference.api import ForetypeError, ModelOptions, StateListener
from foretype_inference.json_files import read_json
from foretype_inference.model.hub import locate_tokenizer
from foretype_inference.prompt.formats import Format, check_format_name, choose_format
from foretype_inference.prompt.tokenizer import PrefixIndex, Tokenizer


@dataclass(frozen=True)
class ModelText:
    name: str
    tokenizer: Tokenizer
    format: Format
    index: PrefixIndex
    is_guessed: bool = False  # if so, the tokenizer is not the model's, and has an id for each byte
    why_guessed: str = ""  # if the user had named a model

    @classmethod
    def load(cls, options: ModelOptions, report: StateListener) -> Self:
        if options.model == "auto":
            raise ForetypeError(
                "A model server needs the setting model: the preset, hub id or folder "
                "of the model that it runs, for its tokenizer and format."
            )
        check_format_name(options.format or None)
        found = locate_tokenizer(options.model, report)
        tokenizer = Tokenizer.load(found.path)
        config = read_json(found.path / "config.json")
        family = choose_format(options.format or found.format, found.name, config, tokenizer)
        return cls(found.name, tokenizer, family, PrefixIndex(tokenizer))
