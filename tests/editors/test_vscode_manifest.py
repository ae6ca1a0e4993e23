"""The extension's settings page says what the server takes."""

import json
import re
from pathlib import Path

import pytest

from foretype_lsp import __version__
from foretype_lsp.settings import SPECS

MANIFEST = json.loads((Path(__file__).parents[2] / "editors/vscode/package.json").read_bytes())
PAGE = {
    re.sub("(?=[A-Z])", "_", key.removeprefix("foretype.")).lower(): setting
    for key, setting in MANIFEST["contributes"]["configuration"]["properties"].items()
}


def test_the_extension_has_the_version_of_the_server():
    assert MANIFEST["version"] == __version__


def test_the_page_has_every_setting_of_the_server():
    assert set(PAGE) == {*SPECS, "enable", "disabled_languages", "server_path"}
    assert all(setting["markdownDescription"] for setting in PAGE.values())
    assert PAGE["server_path"]["scope"] == "machine"


@pytest.mark.parametrize("name", SPECS)
def test_a_setting_has_the_scope_and_values_that_the_server_gives_it(name):
    setting, kind = PAGE[name], SPECS[name].kind
    assert (setting.get("scope") == "machine") == SPECS[name].user_only
    assert setting["default"] in (None, "", [])  # anything else would hide the user's file
    if choices := re.fullmatch(r"\{(.*)\}", kind.metavar):
        offered = {str(value).lower() for value in setting.get("enum", [])}
        assert name in ("backend", "threshold") or offered == {"none", *choices[1].split(",")}
    if kind.parse(1) is not None or kind.parse(100) is not None:
        lowest, highest = setting["minimum"], setting["maximum"]
        taken = [kind.parse(n) is not None for n in (lowest - 1, lowest, highest, highest + 1)]
        assert taken == [False, True, True, False]
