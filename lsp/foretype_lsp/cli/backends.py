"""The one place where the `backend` setting becomes a Backend. Only the chosen one is imported."""

from functools import partial

from foretype_inference.api import Backend, StateListener
from foretype_inference.backends.credentials import read_credentials
from foretype_lsp.settings import Settings, user_file


def for_editor(settings: Settings, on_state: StateListener) -> Backend:
    """For a server, which never loads a model into its own process."""
    if settings.backend != "local":
        return _remote(settings, on_state)
    from foretype_inference.backends.shared import SharedBackend

    return SharedBackend(settings.model_options(), on_state)


def for_command(settings: Settings, on_state: StateListener, *, join: bool = False) -> Backend:
    """For a command, which leaves no process behind. It may `join` the editors' worker."""
    if settings.backend != "local":
        return _remote(settings, on_state)
    from foretype_inference.backends.in_process import InProcessBackend
    from foretype_inference.backends.shared import worker_is_running

    if join and worker_is_running(settings.model_options()):
        return for_editor(settings, on_state)
    return InProcessBackend(settings.model_options(), on_state)


def _remote(settings: Settings, on_state: StateListener) -> Backend:
    credentials = partial(read_credentials, user_file().parent, settings.backend)
    if settings.backend.startswith("mqtt"):
        from foretype_inference.backends.mqtt.backend import MqttBackend

        return MqttBackend(settings.backend, settings.model, on_state, credentials)
    from foretype_inference.backends.servers.backend import ServerBackend

    return ServerBackend(settings.backend, settings.model_options(), credentials, on_state)
