"""Triton compiles each kernel for real cards, at the presets' true shapes. No card is needed."""

import os
import re
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from foretype_inference.kernels.gpu.setup import GPU_CHUNK, Setup
from foretype_inference.kernels.interface import Stored
from foretype_inference.model.presets import PRESETS
from foretype_inference.model.shape import read_shape
from foretype_inference.model.transformer import Transformer
from foretype_inference.model.weights import assemble, convert_matrices
from support.stand_in_card import StandInCard

# By architecture: a card's processors, and a model with weights that people would run on it.
CARDS = {
    86: (28, "mistral-7b", "int8"),
    90: (132, "codellama-7b", "bfloat16"),
    120: (36, "granite-350m", "int8"),
}
SHARED_MEMORY = 99 * 1024  # of the smaller cards


def compile_all(architecture):
    import triton
    from triton.backends.compiler import GPUTarget

    from foretype_inference.kernels.gpu.triton.launch import Launcher

    driver = SimpleNamespace(
        get_current_target=lambda: GPUTarget("cuda", architecture, 32),
        get_current_device=lambda: 0,
        get_current_stream=lambda device: 0,
    )
    triton.runtime.driver.set_active(driver)
    compiled = set()

    def only_compile(launcher, kernel, grid, *arguments, **named):
        overlap = {"OVERLAP": launcher.overlap, "launch_pdl": launcher.overlap}
        compiled.add(kernel.warmup(*arguments, grid=grid, **named, **overlap))

    Launcher.__call__ = only_compile
    processors, preset, weights = CARDS[architecture]
    card = StandInCard(dtype="bfloat16", processors=processors, overlaps=architecture >= 90)
    card.device, card.recorder = torch.device("meta"), lambda: lambda work: work
    kernels = Setup("triton", weights, GPU_CHUNK).kernels(card)
    shape = replace(read_shape(PRESETS[preset].config), layers=1)

    def source(name, size):
        return Stored(size, lambda start, stop: np.empty((stop - start, *size[1:]), np.float32))

    matrices = dict(convert_matrices(shape, source, kernels, lambda fraction: None))
    Transformer(shape, assemble(shape, source, kernels, matrices), kernels).new_cache(2048)
    for kernel in compiled:
        with tempfile.NamedTemporaryFile() as file:
            Path(file.name).write_bytes(kernel.asm["cubin"])
            dump = [triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", file.name]
            spilled = re.search(r"STACK:(\d+)", subprocess.check_output(dump, text=True))[1]
        print(kernel.name, kernel.metadata.shared, spilled)


@pytest.mark.parametrize("architecture", CARDS)
def test_every_kernel_compiles_fits_and_spills_nothing(architecture, tmp_path):
    pytest.importorskip("triton")
    env = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    env["PYTHONPATH"] = str(Path(__file__).parents[2])
    command = [sys.executable, __file__, str(architecture)]
    output = subprocess.check_output(command, env=env, text=True, timeout=600)
    found = [line.split() for line in output.splitlines()]
    kinds = {"_embed", "_normalize", "_product", "_rotate", "_attend", "_merge", "_activate"}
    assert {name for name, _, _ in found} == kinds
    assert [it for it in found if int(it[1]) > SHARED_MEMORY or int(it[2])] == []


if __name__ == "__main__":
    compile_all(int(sys.argv[1]))
