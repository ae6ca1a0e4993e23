"""The threads and the budget follow a machine's speed. Real steps run under a made-up clock."""

import json
import random
from dataclasses import replace

import pytest
import torch

from foretype_inference.api import ForetypeError, ModelOptions, Request
from foretype_inference.engine import calibration, timing
from foretype_inference.engine.engine import load_engine, load_parts
from foretype_inference.kernels import choose
from foretype_inference.kernels.native.library import NativeLibrary
from foretype_inference.model.transformer import Transformer
from support.checkpoints import tiny_checkpoint
from support.kernel_sets import record_steps

MEASURING = "Measuring this machine's speed"


class Machine:
    """Eight cores, of which only `useful` add speed, and other programs that take their share."""

    def __init__(self, folder):
        self.folder = folder
        self.token_seconds, self.useful, self.slowdown = 0.004, 4, lambda: 1
        self.threads, self.wall, self.cpu = 0, 0.0, 0.0

    def step(self, tokens):
        seconds = self.token_seconds * (len(tokens) + 3) / min(self.threads, self.useful)
        self.cpu += seconds * self.threads
        self.wall += seconds * self.slowdown()

    def start(self, **options):
        states = []
        self.engine = load_engine(ModelOptions(self.folder, device="cpu", **options), states.append)
        self.measured = MEASURING in [state.message for state in states]
        assert self.threads == self.engine.info.threads
        return self.engine.info


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tiny_checkpoint(tmp_path_factory.mktemp("model"))


@pytest.fixture
def machine(folder, tmp_path, monkeypatch):
    machine = Machine(str(folder))
    forward, start_pool, set_threads = (
        Transformer.forward,
        NativeLibrary.start_pool,
        torch.set_num_threads,
    )

    def timed(self, tokens, cache, outputs):
        machine.step(tokens)
        return forward(self, tokens, cache, outputs)

    def pool_of(library, threads):
        machine.threads = threads
        return start_pool(library, 1)

    def torch_on(threads):
        machine.threads = threads
        set_threads(1)

    monkeypatch.setenv("FORETYPE_CACHE", str(tmp_path))
    monkeypatch.setattr(Transformer, "forward", timed)
    monkeypatch.setattr(NativeLibrary, "start_pool", pool_of)
    monkeypatch.setattr(torch, "set_num_threads", torch_on)
    monkeypatch.setattr(choose, "usable_cores", lambda: 8)
    monkeypatch.setattr(choose, "allowed_cores", lambda: 8)
    monkeypatch.setattr(calibration, "_TINY_MODEL_BYTES", 0)
    monkeypatch.setattr(calibration, "perf_counter", lambda: machine.wall)
    monkeypatch.setattr(timing, "perf_counter", lambda: machine.wall)
    monkeypatch.setattr(timing, "process_time", lambda: machine.cpu)
    monkeypatch.setattr(timing, "_idle_seconds", lambda: 0)
    return machine


@pytest.mark.parametrize("weights", ["int8", "float32"])
@pytest.mark.parametrize("useful", [8, 4, 2])
def test_the_fewest_threads_that_are_as_fast_are_chosen_and_shown(machine, weights, useful):
    machine.useful, machine.token_seconds = useful, 0.002
    info = machine.start(weights=weights)
    assert (info.threads, info.token_budget) == (useful, 1024)
    assert f"--threads {useful} and --token-budget 1024" in info.notes[-1]
    assert info.prompt_tokens_per_second == pytest.approx(500 * useful, rel=0.1)
    assert info.token_ms == pytest.approx(8 / useful)


@pytest.mark.parametrize(("speed", "budget"), [(350, 1024), (260, 768), (170, 512), (15, 256)])
def test_a_slow_machine_gets_a_smaller_budget_after_a_bounded_wait(machine, speed, budget):
    machine.token_seconds = 4 / speed
    assert machine.start().token_budget == budget
    assert machine.wall < 7
    started = next(filter(None, machine.engine.answer(Request("a.py", "x = 1\n" * 999, ""))))
    assert budget / 2 < started.prompt_tokens <= budget


def test_a_context_with_no_room_for_a_prompt_is_refused(machine):
    with pytest.raises(ForetypeError, match="leaves 6 for the prompt"):
        machine.start(context=8)


def test_threads_are_held_to_the_cores_there_are(machine):
    info = machine.start(threads=256)
    assert info.threads == 8 and "all the cores" in info.notes[0]


def test_a_flag_is_obeyed_and_its_part_is_skipped(machine):
    machine.token_seconds = 0.02
    info = machine.start(threads=7, token_budget=2000)
    assert (info.threads, info.token_budget, info.notes) == (7, 2000, ())
    assert not machine.measured
    info = machine.start(threads=7)
    assert (info.threads, info.token_budget) == (7, 512)
    assert "--threads" not in info.notes[-1]
    info = machine.start(token_budget=2000)
    assert (info.threads, info.token_budget) == (4, 2000)
    assert "--token-budget" not in info.notes[-1]
    assert machine.start(context=100).token_budget == 75


def test_each_setup_is_measured_once(machine, tmp_path, monkeypatch):
    first = machine.start()
    assert machine.measured
    machine.token_seconds *= 10
    assert first.notes
    assert machine.start() == replace(first, notes=()) and not machine.measured
    assert machine.start(weights="int4") and machine.measured
    monkeypatch.setattr(calibration, "processor", lambda: "another")
    assert machine.start() and machine.measured
    machine.folder = str(tiny_checkpoint(tmp_path / "other", "mistral", sliding_window=24))
    assert machine.start() and machine.measured


@pytest.mark.parametrize(
    "damage",
    [
        *(b"", b'{"threads": 4', b"\xff\x00", b"[]", b"{}"),
        *({"threads": bad} for bad in (0, 99, 4.0, "4")),
        *({"prompt_tokens_per_second": bad} for bad in (float("nan"), 1e999, -1.0, None)),
    ],
)
def test_a_damaged_file_is_measured_again(machine, tmp_path, damage):
    first = machine.start()
    (file,) = (tmp_path / "speeds").iterdir()
    if isinstance(damage, dict):
        damage = json.dumps(json.loads(file.read_bytes()) | damage).encode()
    file.write_bytes(damage)
    assert machine.start() == first and machine.measured
    assert machine.start() == replace(first, notes=()) and not machine.measured


def test_an_unwritable_cache_is_no_error(machine, tmp_path):
    (tmp_path / "speeds").touch()
    assert machine.start().threads == 4


def test_a_busy_machine_loses_nothing_and_is_measured_again(machine):
    machine.slowdown = lambda: 10
    info = machine.start()
    assert (info.threads, info.token_budget) == (8, 1024)
    assert "busy" in info.notes[-1]
    machine.slowdown = lambda: 1
    assert machine.start().threads == 4 and machine.measured


def test_a_few_interruptions_do_not_count(machine):
    expected, rng = machine.start(weights="int4"), random.Random(0)
    machine.slowdown = lambda: 4 if rng.random() < 0.15 else 1
    info = machine.start()
    assert (info.threads, info.token_ms) == (expected.threads, expected.token_ms)
    assert info.prompt_tokens_per_second == expected.prompt_tokens_per_second


def test_only_the_engine_of_a_real_model_is_measured(machine, folder, monkeypatch):
    steps = record_steps(monkeypatch)
    loaded, *_ = load_parts(ModelOptions(str(folder), device="cpu"), lambda state: None)
    assert (loaded.threads, loaded.limits.token_budget, steps) == (8, 1024, [])
    monkeypatch.setattr(calibration, "_TINY_MODEL_BYTES", 2**20)
    assert machine.start().notes == () and not machine.measured


def test_a_model_on_transformers_is_measured_by_the_real_clock(tmp_path, monkeypatch):
    monkeypatch.setattr(calibration, "_TINY_MODEL_BYTES", 0)
    folder = tiny_checkpoint(tmp_path, "gpt_neox", max_position_embeddings=40)
    info = load_engine(ModelOptions(str(folder), device="cpu"), lambda state: None).info
    assert (info.kernels, info.token_budget) == ("transformers", 30)
    assert info.prompt_tokens_per_second > 0 < info.token_ms
