import pytest

from foretype_inference.prompt.tokenizer import PrefixIndex
from support.tokenizers import real_tokenizer


@pytest.mark.parametrize("family", ["codellama", "qwen"])
def test_allowed_ids_are_those_that_agree_with_the_pending_bytes(test_data, family):
    tokenizer = real_tokenizer(test_data, family)
    healer = PrefixIndex(tokenizer)
    for pending in (b"", b" ", b" <", b"\n    ", b"self.na", b"\xff", "語".encode()[:2], b"<s>"):
        assert sorted(healer.allowed(pending)) == [
            token
            for token, text in enumerate(tokenizer.token_bytes)
            if token not in tokenizer.control_ids
            and (text.startswith(pending) or pending.startswith(text))
        ]
