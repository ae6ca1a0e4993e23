"""A mistake gets its sentence before the slow step that it would waste."""

import pytest

from foretype_inference.api import ForetypeError, ModelOptions
from foretype_inference.engine.engine import load_parts
from foretype_instruments.perplexity import perplexity
from support.checkpoints import save_checkpoint, tiny_checkpoint, tiny_model
from support.kernel_sets import random_tokens


def test_an_unknown_format_is_refused_before_the_model_is_looked_for(tmp_path):
    with pytest.raises(ForetypeError, match="Unknown format 'qwerty'"):
        load_parts(ModelOptions(str(tmp_path / "absent"), format="qwerty"), pytest.fail)


def test_a_format_that_the_model_lacks_is_refused_before_its_weights_are_read(tmp_path):
    options, states = ModelOptions(str(tiny_checkpoint(tmp_path)), format="qwen"), []
    with pytest.raises(ForetypeError, match="The qwen format needs"):
        load_parts(options, states.append)
    assert not [state for state in states if "weights" in state.message]


def test_a_perplexity_beyond_any_float_gets_a_sentence(tmp_path):
    stock = tiny_model()
    stock.lm_head.weight *= 1e4
    options = ModelOptions(str(save_checkpoint(stock, tmp_path)), device="cpu", weights="float32")
    loaded, *_ = load_parts(options, lambda state: None)
    with pytest.raises(ForetypeError, match="perplexity is too large"):
        perplexity(loaded.model, random_tokens(20), loaded.limits, [], False, lambda done: None)
