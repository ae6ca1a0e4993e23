"""Examines the settings, the editors and the model. A failure is noted, and the rest goes on."""

import asyncio
import importlib.util
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from foretype_inference import nvidia
from foretype_inference.api import Backend, ForetypeError, ModelOptions
from foretype_lsp.installation import emacs, helix, jetbrains, nvim, places, vim, vscode
from foretype_lsp.installation.places import InstalledClient
from foretype_lsp.installation.trial import TrialRun
from foretype_lsp.settings import Settings, user_file, user_values

_SHORT_LINE_TOKENS = 8
_PROOF_REMEDY = (
    "Triton needs a C compiler and Python's headers. Otherwise, please send us this report."
)
_KERNELS_REMEDY = (
    "Install Foretype from a release wheel. Or install a C compiler, "
    "then Foretype again with uv's --no-cache --reinstall or pip's --no-cache-dir."
)
_LOADING_REMEDY = (
    "Check the settings model and device. A model's first start needs the network, "
    "unless `model` names a folder; smollm2-135m is the smallest preset."
)


@dataclass(frozen=True)
class Problem:
    message: str
    remedy: str


class Checkup:
    def __init__(self) -> None:
        self.settings = Settings()
        self.clients: list[InstalledClient] = []
        self.trial = TrialRun()
        self.gpu: dict[str, Any] | None = None
        self.problems: list[Problem] = []

    def read_settings(self, flags: Mapping[str, object]) -> None:
        """Key by key, so that each bad one is named and the good ones still count."""
        file, values = user_file(), {}
        with self._noting(f"Correct {file}, or the variable FORETYPE_CONFIG if it is set."):
            values = user_values()
        for source, table in ((str(file), values), ("the command line", flags)):
            for key, value in table.items():
                with self._noting(f"Correct or remove {key} in {source}."):
                    self.settings = self.settings.updated({key: value}, source)

    def find_editors(self) -> None:
        for editor in (vscode, nvim, vim, emacs, helix, jetbrains):
            name = editor.__name__.rpartition(".")[2]
            with self._noting(f"Mend that, then run `foretype setup {name}`."):
                found = list(editor.clients())
                self.clients += found
                if found and editor in (nvim, vim, emacs) and (sentence := editor.too_old()):
                    self.problems.append(
                        Problem(sentence, f"Install a build of {found[0].editor} that can run it.")
                    )
        for client in self.clients:
            if fault := _fault_of(client):
                self.problems.append(Problem(f"{client.editor} {fault}.", client.remedy))

    def prove_gpu(self, examine: Callable[[ModelOptions], dict[str, Any]]) -> None:
        if self.settings.backend != "local":
            return
        if self.settings.device in ("auto", "cpu"):
            self.gpu = {"driver": driver} if (driver := nvidia.driver_version()) else None
            return
        with suppress(ForetypeError):  # loading the model names the same cause
            self.gpu = examine(self.settings.model_options())
            for proof in (it for it in self.gpu["proofs"] if it["failure"]):
                kernels = f"The {proof['kernels']} kernels with {proof['weights']} weights"
                message = f"{kernels} are not used, because {proof['failure']}."
                self.problems.append(Problem(message, _PROOF_REMEDY))

    def try_model(self, make_backend: Callable[[Settings], Backend]) -> None:
        async def run() -> None:
            await self.trial.run(make_backend(self.settings), self.settings)

        try:
            asyncio.run(run())
        except ForetypeError as error:
            self.problems.append(Problem(str(error), self._model_remedy()))
        if self._lacks_kernels():
            message = "The native kernels were not built, so a model on the CPU runs slowly."
            self.problems.append(Problem(message, _KERNELS_REMEDY))
        speed, deadline = self.trial.speed(), self.settings.deadline
        if speed and speed.token_ms and 0 < deadline < _SHORT_LINE_TOKENS * speed.token_ms:
            message = f"Even a short line takes longer than the deadline of {deadline} ms."
            self.problems.append(Problem(message, "Choose a smaller model, or raise the deadline."))

    def _model_remedy(self) -> str:
        if self.settings.backend != "local":
            return f"Check that {self.settings.backend} is running, and serves the model."
        return "Choose a smaller model or token-budget." if self.trial.info else _LOADING_REMEDY

    def _lacks_kernels(self) -> bool:
        settings, info = self.settings, self.trial.info
        if settings.backend != "local" or settings.weights in ("float32", "bfloat16"):
            return False
        on_cpu = (info.device if info else settings.device) in ("auto", "cpu")
        return on_cpu and not importlib.util.find_spec("foretype_inference.kernels.native._library")

    @contextmanager
    def _noting(self, remedy: str) -> Iterator[None]:
        try:
            yield
        except ForetypeError as error:
            self.problems.append(Problem(str(error), remedy))
        except OSError as error:
            self.problems.append(Problem(f"Cannot use {error.filename}: {error.strerror}.", remedy))


def _fault_of(client: InstalledClient) -> str:
    if client.python and not places.is_this_python(client.python):
        state = "belongs to another installation" if Path(client.python).exists() else "is gone"
        return f"starts {client.python}, which {state}"
    return "has the client of another version of Foretype" if client.outdated else ""
