"""What a server leaves out of an answer does not change the suggestion."""

import json
from dataclasses import replace

import httpx
import pytest

from support.gguf_files import write_gguf
from support.model_servers import llama_server, only_ollama
from support.served_model import MARKERS, REQUEST, ask, served_checkpoint

FACE = replace(REQUEST, prefix="@", typed=1, heal=False, max_tokens=20)


@pytest.fixture(scope="module")
def drafting(gguf, tmp_path_factory):
    flags = "-md", gguf, "--spec-type", "draft-simple", "--spec-draft-p-min", 0, "-td", 1
    with llama_server(tmp_path_factory.mktemp("drafting"), gguf, *flags) as served:
        yield served


@pytest.mark.parametrize("kind", ["llamacpp", "openai"])
async def test_speculative_decoding_changes_neither_text_nor_confidence(
    start, drafting, connect, kind
):
    plain, backend = connect(start(kind).url), connect(replace(drafting, kind=kind).url)
    assert not (await backend.ready()).notes
    long = replace(REQUEST, max_tokens=20)
    for request in long, replace(long, threshold=0.01), replace(long, prefix="x = re"), FACE:
        answer, expected = await ask(backend, request), await ask(plain, request)
        assert (answer.text, answer.reason) == (expected.text, expected.reason)
        assert answer.logprobs == pytest.approx(expected.logprobs, abs=0.1)
    assert "speculative decoding" in (await backend.ready()).notes[0]
    assert [state.state for state in backend.states].count(
        "ready"
    ) == 2  # for the status to show it


def as_ollama_0_30(llama, body):
    """It runs a llama-server, which shows no text for a marker, and drops each event with none."""
    asked = {
        "prompt": body["prompt"],
        "n_predict": body["options"]["num_predict"],
        "n_probs": max(1, body["top_logprobs"]),
        "top_k": 1,
        "stream": True,
    }
    route = f"http://127.0.0.1:{llama.port}/completion"
    lines = httpx.post(route, json=asked, trust_env=False, verify=False).content.splitlines()
    *events, last = [json.loads(line.removeprefix(b"data:")) for line in lines if line]
    shown = [event for event in events if event["content"]]
    return {
        "response": "".join(event["content"] for event in shown),
        "done_reason": "length" if last["stop_type"] == "limit" else "stop",
        "eval_count": last["timings"]["predicted_n"],
        "logprobs": [it for event in shown for it in event["completion_probabilities"]],
    }


@only_ollama
async def test_an_answer_ends_at_a_marker_that_ollama_hides(gateway, connect, tmp_path):
    gguf = write_gguf(served_checkpoint(tmp_path, ending=MARKERS[3]), tmp_path / "model.gguf")
    backend = connect(gateway.url)
    await backend.ready()
    with llama_server(tmp_path, gguf) as llama:
        gateway.writing_fault = lambda call: call.reply(
            200, as_ollama_0_30(llama, gateway.bodies[-1])
        )
        for limit in 5, 20:
            answer = await ask(backend, replace(FACE, max_tokens=limit))
            assert (answer.text, answer.tokens, answer.reason) == ("🙂", 4, "end")
        # An answer with no marker costs no more requests.
        gateway.bodies.clear()
        assert (await ask(backend, replace(FACE, prefix="^"))).text == "~^" * 10
        assert len(gateway.bodies) == 2
