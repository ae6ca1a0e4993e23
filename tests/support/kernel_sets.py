"""Every CPU kernel set that this machine runs, and ways to read tokens through one."""

import random
from contextlib import contextmanager

import pytest
import torch

from foretype_inference.api import ModelOptions
from foretype_inference.context import Context
from foretype_inference.engine.engine import load_engine
from foretype_inference.kernels.native.kernels import NativeKernels
from foretype_inference.kernels.native.library import installed_library
from foretype_inference.kernels.torch_kernels import TorchKernels
from foretype_inference.model.load import load_model
from foretype_inference.model.transformer import Transformer

_LIBRARY = installed_library()
_NOT_BUILT = pytest.mark.skip(reason="the native kernels were not built")
NATIVE_SETS = list(_LIBRARY.sets) if _LIBRARY else [pytest.param("portable", marks=_NOT_BUILT)]
KERNEL_SETS = ["torch", *NATIVE_SETS]


def make_kernels(kernel_set, chunk=16, bits=8, threads=1):
    if kernel_set == "torch":
        return TorchKernels(torch.device("cpu"), torch.float32, chunk)
    return NativeKernels(_LIBRARY, kernel_set, bits, threads, chunk)


@contextmanager
def _options(kernel_set, options):
    """The options and environment with which a user would choose this set."""
    weights = "float32" if kernel_set == "torch" else "int8"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FORETYPE_KERNELS", kernel_set)
        yield {"device": "cpu", "weights": weights, "threads": 1} | options


def model_on(kernel_set, folder, **options):
    with _options(kernel_set, options) as options:
        loaded = load_model(ModelOptions(str(folder), **options), lambda state: None)
    assert loaded.kernels.removeprefix("native-") == kernel_set
    return loaded.model


def engine_on(kernel_set, folder, **options):
    with _options(kernel_set, options) as options:
        return load_engine(ModelOptions(str(folder), **options), lambda state: None)


def context_on(kernel_set, folder, **options):
    with _options(kernel_set, options) as options:
        return Context(folder, **options)


def record_steps(monkeypatch):
    """A list that gains the tokens of every forward pass from now on."""
    steps, forward = [], Transformer.forward

    def recording(self, tokens, cache, outputs):
        steps.append(list(tokens))
        return forward(self, tokens, cache, outputs)

    monkeypatch.setattr(Transformer, "forward", recording)
    return steps


def tolerance(kernel_set):
    """The most `error` that rounding explains in a tiny model: float32's, or else int8's."""
    return 1e-4 if kernel_set == "torch" else 0.12


def error(actual, expected):
    """The worst row's distance from what is expected, as a share of that row's length."""
    actual, expected = torch.as_tensor(actual), torch.as_tensor(expected)
    assert actual.shape == expected.shape
    return ((actual - expected).norm(dim=-1) / expected.norm(dim=-1)).max().item()


def random_tokens(count, seed=0):
    return random.Random(seed).choices(range(256), k=count)


def logits_of(model, tokens, cache=None):
    """Logits after each token, read a chunk at a time."""
    cache = cache or model.new_cache(len(tokens))
    chunks = (tokens[at : at + model.chunk] for at in range(0, len(tokens), model.chunk))
    return torch.cat([torch.tensor(model.forward(chunk, cache, len(chunk))) for chunk in chunks])


def reference_logits(stock_model, tokens):
    with torch.no_grad():
        return stock_model(torch.tensor([tokens])).logits[0]
