import pytest

from support.checkpoints import END, save_checkpoint, tiny_model
from support.tokenizers import byte_tokenizer


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    def save(family="llama", **config):
        """A model and its folder. llama.cpp wants a vocabulary with a merge."""
        model = tiny_model(family, **{"vocab_size": 258, "eos_token_id": 257} | config)
        tokenizer = byte_tokenizer([END], [("a", "b")])
        return model, save_checkpoint(model, tmp_path_factory.mktemp(family), tokenizer)

    return save
