"""Changes one value in the user's settings file, and nothing else in it."""

import codecs
import errno
import os
import tomllib
from pathlib import Path

import tomlkit
from tomlkit.exceptions import TOMLKitError

from foretype_inference.api import ForetypeError
from foretype_inference.user_files import read_toml, write_whole


def write_setting(file: Path, key: str, value: str) -> None:
    target = Path(os.path.realpath(file))  # a link stays a link
    try:
        if target.exists() and not target.is_file():
            raise ForetypeError(f"The settings file {file} is not an ordinary file.")
        old = b""
        if target.exists():
            read_toml(file, "settings")  # raises as a start would
            old = target.read_bytes()
            if not os.access(target, os.W_OK):  # a rename would not ask
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        write_whole(target, _edited(old, key, value))
    except OSError as error:
        raise ForetypeError(f"Cannot write the settings file {file}: {error.strerror}.") from error
    except (TOMLKitError, ValueError) as error:
        raise ForetypeError(
            f"Cannot change the settings file {file} safely; set {key} in it yourself."
        ) from error


def _edited(data: bytes, key: str, value: str) -> bytes:
    mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    text = data.decode("utf-8-sig")
    expected = tomllib.loads(text)
    is_crlf = 0 < text.count("\r\n") == text.count("\n")  # tomlkit ends its own lines with \n
    document = tomlkit.parse(text.replace("\r\n", "\n") if is_crlf else text)
    # Settings are read in any case, so the key may be there as `Model`.
    for spelling in [it for it in expected if it.lower() == key] or [key]:
        document[spelling] = expected[spelling] = value
    text = document.as_string().replace("\n", "\r\n" if is_crlf else "\n")
    if tomllib.loads(text) != expected:
        raise ValueError("the edit would change another value")
    return mark + text.encode()
