"""From the user's options to a model that is ready to run."""

from typing import Protocol

from foretype_inference.api import ModelOptions, StateListener
from foretype_inference.model.checkpoint import Checkpoint, open_checkpoint
from foretype_inference.model.hub import Located, locate
from foretype_inference.model.loaded import Loaded, explaining_lack_of_memory
from foretype_inference.model.placement import Processor
from foretype_inference.model.presets import Config


class Device(Protocol):
    def check_fits(self, config: Config) -> None:
        """Raises if the weights and one cache do not fit, and says how much is missing."""

    def load(self, found: tuple[Located, Checkpoint], report: StateListener) -> Loaded: ...


@explaining_lack_of_memory()
def load_model(options: ModelOptions, report: StateListener) -> Loaded:
    found, device = find_model(options, report)
    return device.load(found, report)


def find_model(
    options: ModelOptions, report: StateListener
) -> tuple[tuple[Located, Checkpoint], Device]:
    device: Device
    if on_gpu := options.device not in ("auto", "cpu"):
        from foretype_inference.model.gpu.load import Gpu

        device = Gpu(options)
    else:
        device = Processor(options)
    located = locate(options.model, on_gpu, report, device.check_fits)
    return (located, open_checkpoint(located.path)), device
