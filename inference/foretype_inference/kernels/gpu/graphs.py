"""torch's operations, recorded as CUDA graphs, since Python launches them slower than they run.

A graph holds its cache's address and attends to all of it, under a mask that comes from the inputs.
"""

from functools import partial
from weakref import WeakKeyDictionary

from torch import Tensor

from foretype_inference.kernels.gpu.card import Card, Work
from foretype_inference.kernels.gpu.inputs import Inputs
from foretype_inference.kernels.gpu.plain import PlainKernels
from foretype_inference.kernels.interface import Step, Store

_MOST_ROWS = 16  # a key with its draft; a longer step keeps the card busy without a graph


class GraphKernels(PlainKernels):
    name = "torch-graphs"

    def __init__(self, card: Card, weights: str, chunk: int) -> None:
        super().__init__(card, weights, chunk)
        self._graphs: WeakKeyDictionary[Store, dict[int, Work]] = WeakKeyDictionary()

    def _prepare(self, empty: Step) -> None:
        record, reach = self._card.recorder(), empty.store.keys.shape[2]
        graphs = self._graphs[empty.store] = {}
        for inputs in reversed(self._inputs):  # the largest first, so the rest reuse its scratch
            if inputs.rows <= _MOST_ROWS:
                inputs.clear()
                work = partial(self._launch_pass, inputs, empty, inputs.rows, reach)
                graphs[inputs.rows] = record(work)

    def _layers(self, inputs: Inputs, step: Step) -> Tensor:
        replay = self._graphs[step.store].get(inputs.rows)
        return replay() if replay else super()._layers(inputs, step)
