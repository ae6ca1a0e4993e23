"""The LSP4IJ template, and its command driven from LSP4J with real weights. No IDE runs."""

import json
import os
from pathlib import Path

import pytest

from foretype_lsp.installation.places import client_folder
from foretype_lsp.syntax.languages import language_of
from support.newcomer import Newcomer, program

# The emoji is on the cursor's line, where UTF-16 and code points disagree.
BEFORE = """\
class Point:
    def __init__(self, x, y, z):
        self.name = "🙂"; self.x = x; self.y = y; self."""


@pytest.fixture
def class_path():
    plugins = Path(program("jdtls")).resolve().parents[1] / "libexec/jdtls/plugins"
    jars = [*plugins.glob("org.eclipse.lsp4j*.jar"), *plugins.glob("com.google.gson*.jar")]
    if not jars:
        pytest.skip("needs the LSP4J in conda-forge's jdtls; run `make tools`")
    return os.pathsep.join(map(str, jars))


def test_the_template_has_what_lsp4ij_reads():
    template = json.loads((client_folder("jetbrains") / "template.json").read_text())
    assert template["name"] == "Foretype"
    assert template["programArgs"] == {"default": "foretype serve"}
    pairs = [
        (pattern, mapping["languageId"])
        for mapping in template["fileTypeMappings"]
        for pattern in mapping["fileType"]["patterns"]
    ]
    assert len(dict(pairs)) == len(pairs), "a file has one language"
    assert {"*.py", "*.java", "*.kt", "*.ts", "*.go", "*.rs", "*.cpp", "*.cs"} <= set(dict(pairs))
    for pattern, language in pairs:
        assert language_of("", language) == language_of(pattern)


def test_lsp4j_gets_a_suggestion_from_the_command(class_path, smollm2, tmp_path):
    user = Newcomer(tmp_path)
    user.use_model(smollm2)
    user.foretype("setup", "jetbrains")
    [template] = user.home.rglob("template.json")
    # As in the IDE's Configuration tab. The model is unsure here, so the default shows nothing.
    template.with_name("settings.json").write_text('{"foretype": {"threshold": 0}}')
    (file := user.home / "point.py").write_text(BEFORE, encoding="utf-8")

    client = Path(__file__).with_name("Lsp4ijClient.java")
    java = (program("java"), "-XX:TieredStopAtLevel=1", "-cp", class_path, client)
    seen = json.loads(user.run(*java, template.parent, file, LC_ALL="C.UTF-8").stdout)

    assert str(smollm2) in seen.pop("loaded")  # the index may speak first
    [item] = seen.pop("items")
    cursor = {"line": 2, "character": len(BEFORE.splitlines()[-1].encode("utf-16-le")) // 2 + 1}
    assert item["range"] == {"start": cursor, "end": cursor}, "LSP4IJ mishandles any other range"
    assert item["insertText"].startswith(" = z")
    assert seen == {
        "encoding": "utf-16",
        "offersPopup": False,
        "popupItems": 0,
        "messages": [],
        "exitStatus": 0,
    }
