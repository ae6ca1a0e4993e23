"""How a token's rivals bear on its piece."""

import math

import pytest

from foretype_inference.api import Request
from foretype_inference.prompt.pieces import Output, PieceWriter
from support.tokenizers import byte_tokenizer, load_json


def written(*rows):
    """Each row has probabilities by token, the chosen one first. The end has no bytes."""
    writer = PieceWriter(load_json(byte_tokenizer().to_str()), Request("", "", ""))
    events = []
    for row in rows:
        rivals = {data: math.log(share) for data, share in row.items()}
        chosen = next(iter(row))
        events += writer.add(Output(chosen or None, rivals[chosen], 1, rivals))
    return events + writer.finish()


@pytest.mark.parametrize(
    ("row", "probability"),
    [
        ({b"\n": 0.4, b"\n\n": 0.3, b"\r\n": 0.1, b"": 0.1, b" +": 0.1}, 0.9),
        ({b"\n    ": 0.5, b"\n  ": 0.3, b" \n": 0.1}, 0.9),
        ({b")\n": 0.4, b")\n\n": 0.3, b"),\n": 0.2, b"\n": 0.1}, 0.7),
        ({b"": 0.5, b"\n": 0.4}, 0.9),
        ({b"a": 0.5, b"a\n": 0.4}, 0.5),
    ],
)
def test_all_tokens_that_end_a_line_alike_count_together(row, probability):
    assert math.exp(written(row)[0].logprob) == pytest.approx(probability)


def test_the_next_line_pays_for_the_one_spelling_that_it_follows():
    first, second, _ = written({b"\n": 0.5, b"\n\n": 0.5}, {b"a": 0.8})
    assert math.exp(first.logprob) == pytest.approx(1)
    assert math.exp(first.logprob + second.logprob) == pytest.approx(0.4)
