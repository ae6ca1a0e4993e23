"""Adds the server to Helix's languages.toml, the only place where Helix learns of one."""

import os
import re
import shutil
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomlkit

from foretype_inference.api import ForetypeError
from foretype_lsp.installation import places, programs
from foretype_lsp.installation.own_folder import spare_name
from foretype_lsp.installation.places import InstalledClient

_NAME, _SERVERS, _LIST, _BOM = "foretype", "language-server", "language-servers", "\ufeff"
_LANGUAGES = (
    "bash c c-sharp cpp css dart elixir go html java javascript json jsx kotlin lua make markdown "
    "php python ruby rust scala scss sql svelte swift toml tsx typescript vue xml yaml zig"
)
Table = dict[str, Any]


def set_up() -> Iterator[str]:
    file = languages_file()
    old = _read(file)
    plain = old.removeprefix(_BOM).replace("\r\n", "\n")
    merged = _merged(plain, file)
    if merged == plain:
        yield f"Nothing changed in {file}"
    else:
        if old:
            yield f"Kept your {file.name} as {shutil.copy2(file, spare_name(file))}"
        file.parent.mkdir(parents=True, exist_ok=True)
        newline = "\r\n" if "\r\n" in old else "\n"
        # In place, since it may be a link into a repository of dotfiles.
        file.write_text(_BOM * old.startswith(_BOM) + merged, "utf-8", newline=newline)
        yield f"{'Updated' if old else 'Wrote'} {file}"
    places.check_visible(file)
    yield f"It starts {places.python()}"
    yield "Start Helix and type; the suggestion is an item in the menu, which Ctrl-x opens too."


def clients() -> Iterator[InstalledClient]:
    file = languages_file()
    if _NAME in (text := _read(file)):
        server = _parsed(text.removeprefix(_BOM), file).get(_SERVERS, {}).get(_NAME, {})
        if "command" in server:
            is_ours = server.get("args", [])[: len(places.ARGUMENTS)] == [*places.ARGUMENTS]
            python = str(server["command"]) if is_ours else None
            yield InstalledClient("Helix", file, python, "Run `foretype setup helix`.")


def languages_file() -> Path:
    config = places.xdg_config(Path.home())
    if sys.platform == "win32":
        config = Path(os.environ.get("APPDATA") or Path.home() / "AppData/Roaming")
    return config / "helix/languages.toml"


def _read(file: Path) -> str:
    try:
        return file.read_bytes().decode() if file.exists() else ""
    except UnicodeDecodeError:
        raise ForetypeError(f"{file} is not UTF-8, so it is left as it is.") from None


def _parsed(text: str, file: Path) -> Table:
    try:
        config = tomllib.loads(text)
        are_lists = [isinstance(it.get(_LIST, []), list) for it in config.get("language", [])]
        if all(are_lists) and isinstance(
            config.get(_SERVERS, {}).get(_NAME, {}).get("args", []), list
        ):
            return config
    except tomllib.TOMLDecodeError as error:
        raise ForetypeError(f"{file} is not valid TOML, so it is left as it is: {error}.") from None
    except (AttributeError, TypeError):
        pass
    raise ForetypeError(f"{file} is not laid out as Helix expects, so it is left as it is.")


def _merged(text: str, file: Path) -> str:
    """Tables are edited one by one and new ones go last, so that no line of the user's moves."""
    config = _parsed(text, file)
    own = config.get(_SERVERS, {}).get(_NAME, {})
    arguments = own.get("args", [])
    flags = arguments[arguments.index("serve") + 1 :] if "serve" in arguments else []
    server = {"command": places.python(), "args": [*places.ARGUMENTS, "serve", *flags]}
    lists = {it.get("name"): it.get(_LIST) for it in config.get("language", [])}
    # Once any language has the server, which ones do is the user's choice.
    is_chosen = any(map(_names_us, lists.values()))
    missing = {} if is_chosen else _servers_by_language()

    merged = ""
    for section in _sections(text):
        document: Any = tomlkit.parse(section)
        if "command" in (table := document.get(_SERVERS, {}).get(_NAME, {})):
            table.update({key: value for key, value in server.items() if own.get(key) != value})
        languages = document.get("language")
        for table in languages if isinstance(languages, list) else []:
            if (servers := missing.pop(table.get("name"), None)) is not None:
                table.setdefault(_LIST, servers)
                table[_LIST].append(_NAME)
        merged += tomlkit.dumps(document)
    added: Table = {} if "command" in own else {_SERVERS: {_NAME: server}}
    if missing:
        added["language"] = [{"name": it, _LIST: [*missing[it], _NAME]} for it in missing]
    if added:
        merged += "\n" * (bool(merged) + (merged[-1:] not in ("", "\n")))
        merged += "# Added by `foretype setup helix`. Each list starts with Helix's own servers.\n"
        merged += tomlkit.dumps(added)
    if not _is_toml(merged):
        raise ForetypeError(
            f"{file} is left as it is, because nothing can be added to its inline tables; "
            "write them as [[language]] and [language-server.NAME], and run this again."
        )
    return merged


def _names_us(servers: list[Any] | None) -> bool:
    return any((it.get("name") if isinstance(it, dict) else it) == _NAME for it in servers or [])


def _sections(text: str) -> Iterator[str]:
    """Cut before each header. A bracket inside a string or an array leaves no valid part."""
    section = ""
    for part in re.split(r"(?m)^(?=[ \t]*\[)", text):
        if _is_toml(section := section + part):
            yield section
            section = ""


def _is_toml(text: str) -> bool:
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return False
    return True


def _servers_by_language() -> dict[str, list[str]]:
    """A list in the user's file replaces Helix's own, which only Helix can tell."""
    program = programs.find("hx") or programs.find("helix")
    if not program:
        raise ForetypeError("Neither hx nor helix is on PATH, to say which servers it has now.")
    found = {}
    for language in _LANGUAGES.split():
        said = re.sub(r"\x1b\[[\d;]*m", "", programs.ask(program, "--health", language))
        if listed := re.search(r"Configured language servers:.*\n((?: +.*\n)*)", said):
            names = re.findall(r"(?m)^ +\S (\S+): ", listed[1])
            if len(names) == listed[1].count("\n"):
                found[language] = names
    if not found.get("python"):
        raise ForetypeError(f"{program} does not name its servers; install Helix 25.07 or later.")
    return found
