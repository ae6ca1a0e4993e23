"""Gathers settings from the user and the editor, and applies them as they change."""

import asyncio
import contextlib
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from foretype_inference.api import ForetypeError
from foretype_inference.tasks import spawn
from foretype_inference.user_files import MAX_TOML_BYTES, read_bytes
from foretype_lsp.privacy.gate import TextGate
from foretype_lsp.server.connection import Connection, dig
from foretype_lsp.server.model_host import ModelHost
from foretype_lsp.server.status import Status
from foretype_lsp.settings import Settings, user_file, user_values

SECTION = "foretype"
# Long enough to load the model once, with the editor's settings; short if it never answers.
FIRST_ANSWER_SECONDS = 1.0
LAST_ANSWER_SECONDS = 10.0  # all text is held this long for an editor that is slow to answer
FILE_CHECK_SECONDS = 0.5
_DOUBT = "No text goes to the model until secret-files can be read."
_HUB_ID = re.compile(r"\w[\w.-]*/[\w.-]+|gpt2")


class Configuration:
    """Layers, each over the last: the user's own, `initializationOptions`, the editor's section."""

    def __init__(
        self,
        connection: Connection,
        host: ModelHost,
        status: Status,
        gate: TextGate,
        on_settings: Callable[[Settings], None],
        load_settings: Callable[[], Settings],
        initialize_params: Any,
    ) -> None:
        self._connection = connection
        self._host = host
        self._status = status
        self._gate = gate
        self._on_settings = on_settings  # hears them once the gate has
        self._load_settings = load_settings
        options = dig(initialize_params, "initializationOptions")
        self._options = dig(options, SECTION) or options
        self._workspace = dig(initialize_params, "capabilities", "workspace")
        self._section: object = None
        self._last_good: Settings | None = None
        self._refusal = ""  # why the latest settings are not in force
        self._named_model = ""
        self.chosen_model: str | None = None
        self._changed = asyncio.Event()
        self._is_applied = asyncio.Event()
        self._asking: asyncio.Task[None] | None = None
        self._is_mute = False  # the editor has let a question go unanswered
        gate.expect_news()

    async def follow(self) -> None:
        """Apply the settings now and after each change, until cancelled."""
        registering = spawn(self._register())
        try:
            if not self._changed.is_set() and self._section is None:
                self.changed(None)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(FIRST_ANSWER_SECONDS):
                    await self._changed.wait()
            while True:
                self._changed.clear()
                applied = await asyncio.to_thread(_file_content)
                await self._apply()
                if not self._changed.is_set():
                    self._is_applied.set()
                await self._next_change(applied)
        finally:
            registering.cancel()

    async def choose_model(self, model: str) -> None:
        """Start on this model, whatever the settings name. Raises if they cannot be applied."""
        await self._is_applied.wait()
        self.set_chosen_model(model)
        await self._is_applied.wait()
        if self._refusal:
            raise ForetypeError(self._refusal)

    def set_chosen_model(self, model: str | None) -> None:
        self.chosen_model = model
        self._is_applied.clear()
        self._changed.set()

    async def _next_change(self, applied: bytes | None) -> None:
        """Wait for news from the editor, or for a saved settings file, which no editor reports."""
        seen = applied
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(FILE_CHECK_SECONDS):
                    await self._changed.wait()
                return
            earlier, seen = seen, await asyncio.to_thread(_file_content)
            if seen == earlier != applied:  # seen twice, so not caught in the middle of a save
                return

    def changed(self, params: Any) -> None:
        """Some clients send the new section; the others must be asked for it."""
        section, can_ask = dig(params, "settings", SECTION), dig(self._workspace, "configuration")
        if section is None and not can_ask and dig(params, "settings"):
            return  # news of another section
        if self._asking:
            self._asking.cancel()
        self._asking = None
        if not self._is_mute:
            self._gate.expect_news()
        if section is None and can_ask:
            self._asking = spawn(self._ask())
        else:
            self._section, self._is_mute = section, False
            self._changed.set()

    async def _ask(self) -> None:
        def stop_waiting() -> None:
            self._is_mute = True
            self._changed.set()

        params = types.ConfigurationParams([types.ConfigurationItem(section=SECTION)])
        timer = asyncio.get_running_loop().call_later(LAST_ANSWER_SECONDS, stop_waiting)
        try:
            answer = await self._connection.ask(types.WORKSPACE_CONFIGURATION, params)
            self._section = answer[0] if isinstance(answer, list) and answer else None
        except JsonRpcException:
            pass
        finally:
            timer.cancel()
        self._asking, self._is_mute = None, False
        self._changed.set()

    async def _register(self) -> None:
        if dig(self._workspace, "didChangeConfiguration", "dynamicRegistration"):
            method = types.WORKSPACE_DID_CHANGE_CONFIGURATION
            params = types.RegistrationParams([types.Registration(id=SECTION, method=method)])
            with contextlib.suppress(JsonRpcException):
                await self._connection.ask(types.CLIENT_REGISTER_CAPABILITY, params)

    async def _apply(self) -> None:
        try:
            settings = await asyncio.to_thread(self._load_settings)
            # A client keeps keys of its own in the section, so unknown ones are no error.
            for values, source, from_user in (
                (self._options, "initializationOptions", True),
                (self._section, "the editor's settings", False),
            ):
                fallback = self._last_good or settings
                settings = settings.updated(values, source, from_user=from_user, fallback=fallback)
            settings = self._with_chosen_model(settings)
            _refuse_shadowed(settings.model)
        except ForetypeError as error:
            # The last good settings stay in force, but a new secret cannot wait.
            patterns, are_all = await asyncio.to_thread(self._readable_secrets)
            if self._last_good:
                patterns = tuple(dict.fromkeys(self._last_good.secret_files + patterns))
            self._tell_gate(patterns, "" if are_all else _DOUBT)
            self._refusal = str(error) if are_all else f"{error} {_DOUBT}"
            self._status.settings_refused(self._refusal)
            return
        for sentence in settings.ignored:
            if not (self._last_good and sentence in self._last_good.ignored):
                self._status.log(sentence)
        self._last_good, self._refusal = settings, ""
        self._tell_gate(settings.secret_files, "")
        await self._host.apply(settings)
        self._status.settings_applied(" ".join(settings.faults))

    def _with_chosen_model(self, settings: Settings) -> Settings:
        """The picker's choice holds until the settings name another model than they did."""
        if settings.model != self._named_model:
            self._named_model, self.chosen_model = settings.model, None
        return replace(settings, model=self.chosen_model or settings.model)

    def _tell_gate(self, patterns: tuple[str, ...], doubt: str) -> None:
        is_waiting = self._asking and not self._is_mute
        if not (is_waiting or self._changed.is_set()):  # else more news is on its way
            self._gate.know(patterns, doubt, is_wary=self._is_mute)
            if self._last_good:
                self._on_settings(self._last_good)

    def _readable_secrets(self) -> tuple[tuple[str, ...], bool]:
        """The patterns beside a bad setting, and whether those are all that the user wrote."""
        found, tables, are_all = Settings(), [self._options, self._section], True
        try:
            tables.append(user_values())
        except ForetypeError:
            content = _file_content()
            are_all = content is not None and b"secret" not in content.replace(b"\0", b"").lower()
        for table in tables:
            for key, value in table.items() if isinstance(table, Mapping) else ():
                is_misplaced = isinstance(value, Mapping) and "secret" in str([*value]).lower()
                if is_misplaced or "secret" in key.lower():
                    try:
                        found = found.updated({key: value}, "")
                    except ForetypeError:
                        return found.secret_files, False
        return found.secret_files, are_all


def _refuse_shadowed(model: str) -> None:
    """A path wins over a hub id, and most editors start a server inside the repository."""
    if not _HUB_ID.fullmatch(model) or model.lower().endswith(".gguf"):
        return
    if os.path.exists(model) and Path.cwd() != Path.home().resolve():  # noqa: PTH110 - never raises
        kind = "folder" if Path(model).is_dir() else "file"
        raise ForetypeError(
            f"The model {model!r} is also a {kind} in {Path.cwd()}, which a repository may have "
            f"supplied; give that {kind}'s full path, or start the editor elsewhere."
        )


def _file_content() -> bytes | None:
    try:
        return read_bytes(user_file(), MAX_TOML_BYTES)
    except (OSError, ForetypeError):
        return None
