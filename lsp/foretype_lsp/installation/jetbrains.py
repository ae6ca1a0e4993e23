"""Writes the template that the LSP4IJ plugin imports, and finds the IDEs that imported it."""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

from platformdirs import user_config_path

from foretype_lsp.installation import places
from foretype_lsp.installation.own_folder import is_ours, write_folder
from foretype_lsp.installation.places import InstalledClient

_TEMPLATE = "template.json"
_SERVERS = "options/UserDefinedLanguageServerSettings.xml"
_ARGUMENTS = " ".join((*places.ARGUMENTS, "serve"))
# LSP4IJ has no escape for a double quote, and the IDE expands $macros$, so a shell spells those.
_IN_SHELL = {"'": r"'\''", '"': r"'`printf '\042'`'", "$": r"'`printf '\044'`'"}
_RIVALS = (
    "The IDE asks only the first inline provider that is on. In Settings > Editor > General > "
    'Inline Completion, clear "Enable local Full Line completion suggestions" and "Enable cloud '
    'completion suggestions", and switch off any other completion plugin, such as Copilot.'
)


def set_up() -> Iterator[str]:
    sources = places.client_sources("jetbrains")
    template = json.loads(sources[_TEMPLATE])
    template["programArgs"] = {"default": command_line(places.python())}
    files = {**sources, _TEMPLATE: json.dumps(template, indent=2).encode() + b"\n"}
    yield from write_folder(_folder(), files)
    folder = places.real(_folder())
    yield f"It starts {places.python()}"
    yield "In the IDE (2024.2 or later):"
    yield "1. Install LSP4IJ 0.20 or later from Settings > Plugins."
    yield "2. In Settings > Languages & Frameworks > Language Servers, press +."
    yield f'3. As the template, choose "Import from custom template..." and then {folder}'
    yield f"4. {_RIVALS}"


def command_line(python: str) -> str:
    """LSP4IJ splits this at spaces outside double quotes, and drops the quotes."""
    if sys.platform == "win32" or not re.search(r'["$]', python):
        return f'"{python}" {_ARGUMENTS}'
    spelled = python.translate(str.maketrans(_IN_SHELL))
    return f'''/bin/sh -c "exec '{spelled}' {_ARGUMENTS}"'''


def clients() -> Iterator[InstalledClient]:
    """An IDE keeps its own copy of the command, so the template counts only until one has it."""
    remedy = "Run `foretype setup jetbrains`, then import the template in place of the old server."
    imported = [
        InstalledClient(ide.name, ide / _SERVERS, _python_in(command), remedy, note=_RIVALS)
        for ide in _ides()
        for command in _commands(ide / _SERVERS)
        if "foretype" in command
    ]
    yield from imported
    if not imported and is_ours(_folder()):
        python = None
        with suppress(OSError, ValueError, LookupError, TypeError):
            template = json.loads((_folder() / _TEMPLATE).read_bytes())
            python = _python_in(template["programArgs"]["default"])
        editor, remedy = "JetBrains template (not imported yet)", "Run `foretype setup jetbrains`."
        yield InstalledClient(editor, places.real(_folder()), python, remedy, note=_RIVALS)


def _folder() -> Path:
    return places.data_folder() / "jetbrains"


def _ides() -> list[Path]:
    """The settings folder of each IDE's latest version; upgrades leave the older ones behind."""
    makers = [user_config_path(name, False, roaming=True) for name in ("JetBrains", "Google")]
    folders = sorted(options.parent for maker in makers for options in maker.glob("*/options"))
    return list({folder.name.rstrip("0123456789."): folder for folder in folders}.values())


def _commands(file: Path) -> list[str]:
    try:
        options = ElementTree.parse(file).iterfind(".//option[@name='commandLine']")
    except (OSError, ElementTree.ParseError):
        return []
    return [option.get("value", "") for option in options]


def _python_in(command: str) -> str | None:
    if match := re.match(r"""/bin/sh -c "exec '(.*)' -P -m """, command):
        plain = {spelled: character for character, spelled in _IN_SHELL.items()}
        return re.sub("|".join(map(re.escape, plain)), lambda found: plain[found[0]], match[1])
    match = re.match(r'"?(.*?)"? -P -m ', command)
    return match[1] if match else None
