"""An OpenAI-style server, which may give no probabilities, for a model with no tokenizer."""

import json
import math
import subprocess
from dataclasses import replace

import pytest

from foretype_inference.api import ForetypeError
from foretype_inference.backends.servers.guessed_text import format_by_name
from foretype_inference.backends.servers.prompt_text import JOINER
from foretype_instruments.client import SERVE
from support.gateway import Gateway
from support.lm_studio_stand_in import EMBEDDER, LmStudioStandIn
from support.served_model import MARKERS, REQUEST, ask

CODER = "qwen2.5-coder-1.5b@q8_0"
UNKNOWN = {"model": "auto", "format": None}
PLAIN = replace(REQUEST, heal=False, max_tokens=12)


@pytest.fixture
def llama(start):
    return start("openai")


@pytest.fixture
def studio(llama):
    with LmStudioStandIn(llama, CODER).running() as studio:
        yield studio


@pytest.fixture
def gateway(llama):
    with Gateway(llama).running() as gateway:
        yield gateway


def events(*choices):
    lines = [f"data: {json.dumps({'choices': [choice]})}\n\n".encode() for choice in choices]
    return lambda call: call.stream(lines)


@pytest.mark.parametrize("settings", [UNKNOWN, UNKNOWN | {"model": CODER}, {}])
async def test_text_alone_gives_the_same_answer_and_says_what_is_lost(
    llama, studio, connect, settings
):
    backend = connect(studio.url, **settings)
    info = await backend.ready()
    assert (info.model, info.format) == (CODER, "qwen")
    assert "every answer counts as certain" in info.notes[-1]
    assert ("With no tokenizer" in info.notes[0]) == bool(settings)
    assert ("is not a folder" in info.notes[0]) == (settings.get("model") == CODER)
    expected = (await ask(connect(llama.url), PLAIN)).text
    assert (await ask(backend, PLAIN)).text == expected
    assert (await ask(backend, replace(PLAIN, avoid=("#",)))).text == expected


async def test_probabilities_are_used_with_no_tokenizer(llama, connect):
    backend = connect(llama.url, model="auto")
    (note,) = (await backend.ready()).notes
    assert "no tokenizer" in note
    answer, expected = await ask(backend, PLAIN), await ask(connect(llama.url), PLAIN)
    assert answer.text == expected.text
    assert answer.logprobs == pytest.approx(expected.logprobs, abs=0.1)
    steered = await ask(backend, replace(PLAIN, avoid=(answer.text[0],)))
    assert steered.text[:1] not in ("", answer.text[0])


async def test_the_last_word_is_written_anew_and_kept_only_if_it_agrees(studio, connect):
    backend = connect(studio.url, model="auto", format="prefix")
    for prefix, asked in (("x = é", ["x =", "x = é"]), ("x = 1\n", ["x = 1\n"])):
        request = replace(REQUEST, prefix=prefix)
        unhealed = await ask(backend, replace(request, heal=False))
        studio.bodies.clear()
        assert await ask(backend, request) == unhealed
        assert [body["prompt"] for body in studio.bodies] == asked


async def test_a_cut_word_gets_its_rest_with_its_chance_among_what_fits(gateway, connect):
    backend = connect(gateway.url, **UNKNOWN)
    await backend.ready()
    top = {" return": math.log(0.4), " if": math.log(0.3), " result": math.log(0.2)}
    scores = {
        "tokens": [" return", " x"],
        "token_logprobs": [top[" return"], -1],
        "top_logprobs": [top, None],
    }
    gateway.writing_fault = events(
        {"text": " return x", "logprobs": scores, "finish_reason": "stop"}
    )
    answer = await ask(backend, replace(REQUEST, prefix="def f():\n    retu"))
    assert gateway.prompts[-1] == "def f():\n   "
    assert (answer.text, answer.reason) == ("rn x", "end")
    assert answer.logprobs == pytest.approx([math.log(0.8), -1])


async def test_an_estimated_prompt_is_bounded_and_markers_in_a_file_stay_text(studio, connect):
    typed = f"{MARKERS[2]} <|im_end|> </s> <fim_pad> List<T> a <|> b"
    await ask(connect(studio.url, **UNKNOWN), replace(PLAIN, prefix="x = 1\n" * 500 + typed))
    sent = studio.bodies[-1]["prompt"]
    assert [sent.count(marker) for marker in MARKERS] == [0, 1, 1, 1]
    assert sent.count(JOINER) == 4 and typed in sent.replace(JOINER, "")
    assert 2 * 128 < len(sent) < 3 * 128 + len("".join(MARKERS))


@pytest.mark.parametrize(
    ("name", "format"),
    [
        ("qwen/qwen3-coder-30b", "qwen"),
        ("qwen/qwen3-8b", "prefix"),
        ("/models/coder/Qwen2.5-7B.gguf", "prefix"),
        ("ibm/granite-4-h-tiny", "granite"),
        ("CodeLlama-7B-GGUF", "codellama"),
        ("codellama-7b-python", "prefix"),
        ("mistralai/codestral-22b-v0.1", "codestral"),
        ("deepseek-coder-6.7b-base", "deepseek"),
        ("deepseek-r1-distill-qwen-7b", "prefix"),
        ("seed-coder-8b-base", "seed-coder"),
        ("starcoder2-3b", "starcoder"),
    ],
)
def test_a_name_tells_the_format(name, format):
    assert format_by_name(name).name == format


async def test_markers_that_the_model_lacks_are_not_sent(studio, connect):
    studio.names = ["starcoder2-3b"]
    assert (await connect(studio.url, **UNKNOWN).ready()).format == "prefix"
    with pytest.raises(ForetypeError, match="does not read the deepseek format's markers"):
        await connect(studio.url, model="auto", format="deepseek").ready()


async def test_one_of_several_models_is_named_in_the_url_or_the_setting(studio, connect):
    studio.names = [CODER, "other", EMBEDDER]
    with pytest.raises(ForetypeError, match=r"one of: other, qwen2\.5-coder-1\.5b%40q8_0\.$"):
        await connect(studio.url, **UNKNOWN).ready()
    assert (await connect(f"{studio.url}/v1/qwen2.5-coder-1.5b%40q8_0").ready()).model == CODER
    assert (await connect(studio.url, model="other", format=None).ready()).model == "other"


@pytest.mark.parametrize(
    ("refuses", "logprobs", "penalty"),
    [
        (lambda body: body.get("logprobs", 0) > 5, 5, 1),
        (lambda body: "logprobs" in body, None, 1),
        (lambda body: "repeat_penalty" in body, 8, None),
    ],
    ids=["many rivals", "logprobs", "other fields"],
)
async def test_a_strict_server_is_asked_for_less(gateway, connect, refuses, logprobs, penalty):
    answer = gateway.answer
    gateway.answer = lambda call, body: (
        call.reply(400, {}) if refuses(body or {}) else answer(call, body)
    )
    backend = connect(gateway.url)
    assert (await ask(backend, PLAIN)).text
    sent = gateway.bodies[-1]
    assert (sent.get("logprobs"), sent.get("repeat_penalty")) == (logprobs, penalty)
    assert bool((await backend.ready()).notes) == (logprobs is None)


async def test_a_server_with_no_list_of_models(gateway, connect):
    answer = gateway.answer
    gateway.answer = lambda call, body: answer(call, body) if body else call.reply(404, {})
    assert (await ask(connect(f"{gateway.url}/served"))).text
    with pytest.raises(ForetypeError, match="check the URL"):
        await connect(gateway.url).ready()


async def test_a_long_prompt_and_a_wrong_url_are_named(studio, connect):
    backend = connect(studio.url, **UNKNOWN)
    await backend.ready()
    studio.longest_prompt = 50
    with pytest.raises(ForetypeError, match=r"too long for .*; lower token-budget"):
        await ask(backend)
    with pytest.raises(ForetypeError, match="does not answer as an OpenAI-style server does"):
        await connect(f"{studio.url}/wrong/v1", **UNKNOWN).ready()


def test_the_command_needs_only_the_url_and_sends_only_that_hosts_key(
    studio, tmp_path, monkeypatch
):
    credentials = tmp_path / "credentials.toml"
    credentials.write_text('["127.0.0.1"]\napi-key = "own"\n["gpu.example"]\napi-key = "other"\n')
    credentials.chmod(0o600)
    monkeypatch.setenv("FORETYPE_CREDENTIALS", str(credentials))
    monkeypatch.delenv("FORETYPE_API_KEY", raising=False)
    (tmp_path / "a.py").write_text("face = 1  # @")
    flags = f"--backend={studio.url}", "--format=prefix"
    command = [*SERVE[:-1], "complete", tmp_path / "a.py", *flags]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120)
    assert done.stdout.strip() == "🙂"
    assert "the threshold holds nothing back" in done.stderr
    assert set(studio.keys) == {"Bearer own"}
