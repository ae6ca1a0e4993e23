"""Lists the models for an editor's picker, and tries one. Only one that loads is saved."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from foretype_inference.api import ForetypeError
from foretype_lsp.server.configuration import Configuration
from foretype_lsp.server.connection import Connection, dig
from foretype_lsp.server.model_host import ModelHost
from foretype_lsp.settings import user_file

MODELS, USE_MODEL = "foretype/models", "foretype/useModel"
# In a process of its own, since reading a checkpoint takes numpy.
_LIST = (sys.executable, "-P", "-m", "foretype_lsp", "models", "--json")
_LIST_SECONDS = 60


class ModelChoice:
    def __init__(self, connection: Connection, config: Configuration, host: ModelHost) -> None:
        self._config, self._host = config, host
        self._trying = asyncio.Lock()
        connection.on(MODELS, self._list)
        connection.on(USE_MODEL, self._use)

    async def _list(self, _: object) -> dict[str, Any]:
        self._require_local()
        current = (self._host.settings.model, self._host.info and self._host.info.model)
        return {
            "models": [
                {"name": it["name"], "detail": it["summary"], "isCurrent": it["name"] in current}
                for it in await asyncio.to_thread(_listed)
                if not it["problem"]
            ]
        }

    async def _use(self, params: Any) -> dict[str, bool]:
        from foretype_lsp.settings_file import write_setting

        if not (isinstance(name := dig(params, "name"), str) and name):
            raise ForetypeError("The request names no model.")
        if name.startswith((".", "~")):  # the saved name must hold in any folder
            name = str(Path(name).expanduser().absolute())
        self._require_local()
        async with self._trying:
            before = self._config.chosen_model
            try:
                await self._config.choose_model(name)
                await self._host.loaded()
                if self._host.settings.model != name:
                    raise ForetypeError("The settings changed while the model was loading.")
                await asyncio.to_thread(write_setting, user_file(), "model", name)
                await self._config.choose_model(name)  # so that the saved file is no news later
            except BaseException:  # a cancel too
                self._config.set_chosen_model(before)
                raise
        source = self._host.settings.sources.get("model")
        return {"isOverridden": source not in (None, str(user_file()))}

    def _require_local(self) -> None:
        if (backend := self._host.settings.backend) != "local":
            raise ForetypeError(f"The models are on {backend}; name one in the model setting.")


def _listed() -> list[dict[str, Any]]:
    try:
        done = subprocess.run(
            _LIST,
            capture_output=True,
            timeout=_LIST_SECONDS,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except subprocess.TimeoutExpired:
        raise ForetypeError(f"Listing the models took over {_LIST_SECONDS} s.") from None
    if done.returncode:
        last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise ForetypeError(last_line.removeprefix("foretype: "))
    return list(json.loads(done.stdout)["models"])
