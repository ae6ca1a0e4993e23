"""A card made of the CPU, so that all of the GPU path but the hardware runs anywhere.

Its graphs are tapes of torch's calls and Triton's launches. Like CUDA's, they repeat their
arguments, run no Python of ours and refuse to read a value. Triton's kernels are interpreted.
`FORETYPE_TEST_CARD` describes it as JSON, for the processes that a test starts.
"""

import json
import os
import sys
from contextlib import nullcontext
from pathlib import Path

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves

from foretype_inference.kernels.gpu import card as card_module
from foretype_inference.kernels.gpu.inputs import START, Inputs
from foretype_inference.kernels.gpu.plain import PlainKernels

aten = torch.ops.aten
_READS = (aten._local_scalar_dense, aten.nonzero, aten.lift_fresh)  # or uploads from the host
_LIBRARY = torch.library.Library("aten", "IMPL")
_tapes = []


def _pack(pairs, tiles):
    """The CPU's twin of CUDA's packing, in the shape that CUDA's has."""
    shape = aten._convert_weight_to_int4pack(pairs.to("meta"), tiles).shape
    levels = torch.stack((pairs >> 4, pairs & 15), dim=2).flatten(1).int()
    return aten._convert_weight_to_int4pack_for_cpu(levels, tiles).view(torch.int32).view(shape)


def _product(x, packed, group, scales):
    assert x.is_contiguous() and scales.is_contiguous() and x.dtype == scales.dtype
    rows = packed.view(8 * len(packed), -1).view(torch.uint8)
    return aten._weight_int4pack_mm_for_cpu(x, rows, group, scales)


_LIBRARY.impl("_convert_weight_to_int4pack", _pack, "CPU")
_LIBRARY.impl("_weight_int4pack_mm", _product, "CPU")


class _Tape(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    @classmethod
    def _should_skip_dynamo(cls):
        return False  # or the first tape imports it, which takes seconds

    def __torch_dispatch__(self, function, types, arguments=(), named=None):
        assert function.overloadpacket not in _READS, f"a graph cannot hold {function}"
        named = named or {}
        result = function(*arguments, **named)
        if function.overloadpacket is aten.empty and result.is_floating_point():
            self.calls.append(lambda: result.fill_(torch.nan))  # scratch holds anything
        elif not (function.is_view or function._schema.is_mutable):

            def again():
                new = function(*arguments, **named)
                for old, value in zip(tree_leaves(result), tree_leaves(new), strict=True):
                    old.copy_(value)

            self.calls.append(again)
        elif not function.is_view:
            self.calls.append(lambda: function(*arguments, **named))
        return result


def _tape_launches():
    from foretype_inference.kernels.gpu.triton.launch import Launcher

    def launch(self, kernel, grid, *arguments, **named):
        def call():
            with _disable_current_modes():
                kernel[grid](*arguments, **named, OVERLAP=False)

        _tapes[-1].calls.append(call) if _tapes else call()

    Launcher.__call__ = launch


class StandInCard(card_module.Card):
    kind = "cuda"
    device = torch.device("cpu")
    processors = 8
    keeps_shapes = False

    def __init__(self, gigabytes=24, triton=False, dtype="float16", driver="1.0", **others):
        self.gigabytes, self.driver, self.dtype = gigabytes, driver, getattr(torch, dtype)
        self.tiers = ("triton", "torch-graphs", "torch")[not triton :]
        self.without_triton = "" if triton else "Triton is not installed"
        self.lost_if = None
        vars(self).update(others)

    def facts(self):
        return {"card": "Stand-in", "driver": self.driver, "torch": torch.__version__}

    def free(self):
        return int(self.gigabytes * 1e9)

    def in_use(self):
        return nullcontext()

    def wait(self):
        if self.lost_if and Path(f"{self.lost_if}.{os.getpid()}").exists():
            raise RuntimeError("CUDA error: unspecified launch failure")

    def recorder(self):
        if "triton" in self.tiers:
            _tape_launches()

        def record(work):
            _tapes.append(tape := _Tape())
            try:
                with tape:
                    result = work()
            finally:
                _tapes.pop()

            def replay():
                for call in tape.calls:
                    call()
                return result

            return replay

        return record


def _inject(card, faults):
    """`faults` names what goes wrong in each kernel set."""
    run, send = PlainKernels._run, Inputs.send
    in_proof = any("proof" in word for word in sys.orig_argv[:4])

    def faulty(kernels, step):
        card.wait()
        fault = faults.get(kernels.name)
        if fault == "compile" or (fault == "real shape" and not in_proof):
            raise RuntimeError("ptxas failed\nat line 1")
        if fault == "crash":
            os._exit(139)
        Inputs.send = late if fault == "slot" else send
        return run(kernels, step) * (torch.nan if fault == "nan" else 1)

    def late(inputs, step):
        send(inputs, step)
        inputs.header[START] -= int(step.start > 0)

    PlainKernels._run = faulty


def install():
    card = StandInCard(**(described := json.loads(os.environ["FORETYPE_TEST_CARD"])))
    card_module.open_card = lambda kind: card
    _inject(card, described.get("faults", {}))


def environment(folder, **card):
    """For processes that find this card in place of any other."""
    folder.mkdir(exist_ok=True)
    (folder / "sitecustomize.py").write_text(
        "import support.stand_in_card\nsupport.stand_in_card.install()\n"
    )
    return os.environ | {
        "PYTHONPATH": os.pathsep.join([str(folder), str(Path(__file__).parents[1])]),
        "FORETYPE_TEST_CARD": json.dumps(card),
        "FORETYPE_CACHE": str(folder / "cache"),
        "TRITON_INTERPRET": "1",
    }
