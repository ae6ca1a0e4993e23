"""What NVIDIA's driver says of itself. This needs no torch, and starts no program."""

import ctypes
import sys

# uv picks the build that suits the driver.
REINSTALL = f'uv pip install --python "{sys.executable}" --reinstall torch --torch-backend auto'


def driver_version() -> str:
    """Empty if no driver is running."""
    try:
        nvml = ctypes.CDLL("nvml.dll" if sys.platform == "win32" else "libnvidia-ml.so.1")
    except OSError:
        return ""
    version = ctypes.create_string_buffer(80)
    if not nvml.nvmlInit_v2():
        nvml.nvmlSystemGetDriverVersion(version, len(version))
        nvml.nvmlShutdown()
    return version.value.decode()
