from argparse import ArgumentParser
from dataclasses import fields
from pathlib import Path

import pytest

from foretype_inference.api import ForetypeError, ModelOptions
from foretype_lsp.cli.options import add_common_flags, settings_from
from foretype_lsp.settings import SPECS, Settings, key_of, user_settings


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setenv("FORETYPE_CONFIG", str(tmp_path / "config.toml"))
    return tmp_path / "config.toml"


def test_flags_lie_over_the_file_and_each_source_is_kept(config):
    config.write_bytes(b'\xef\xbb\xbfmodel = "mine"\r\nchunk = 8\r\ndeadline = 5')
    parser = ArgumentParser()
    add_common_flags(parser)
    settings = settings_from(parser.parse_args(["--chunk", "4", "--deadline", "0"]))
    assert settings.model_options() == ModelOptions(model="mine", chunk=4)
    assert settings.deadline == 0
    assert settings.sources["model"] == str(config)
    assert settings.sources["chunk"] == "the command line"


@pytest.mark.parametrize("key", ["token-budget", "token_budget", "tokenBudget"])
def test_every_spelling_of_a_key(key):
    assert Settings().updated({key: 256.0}, "here").token_budget == 256


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"threads = 0", "threads in .* must be a whole number from 1"),
        (b"threads = true", "must be a whole number"),
        (b"chunk = 1.5", "must be a whole number"),
        (b"model = [1]", "must be text"),
        (b'weights = "int3"', "must be auto or float32"),
        (b'secret-files = ["[z-a]*.py"]', "secret-files in .* must be a list of .gitignore"),
        (b'modle = "x"', "did you mean model"),
        (b"model = ", "not valid TOML"),
        (b"\xff", "not saved as UTF-8"),
        ('model = "a"'.encode("utf-16"), "UTF-16; save it as UTF-8"),
        (b'model = "C:\\Users\\me"', "line 1; put a value with backslashes in single quotes"),
        (b'model = "D:\\models"', "single quotes"),
        pytest.param(b"model = " + b"[" * 5000, "deeper than the limit of 100", id="deep list"),
        pytest.param(b"a." * 200_000 + b"a = 1", "deeper than the limit of 100", id="deep key"),
        (None, "Cannot read the settings file"),
    ],
)
def test_a_bad_file_gets_its_cause(config, content, cause):
    if content:
        config.write_bytes(content)
    with pytest.raises(ForetypeError, match=cause):
        user_settings()


@pytest.mark.parametrize("key", ["backend", "threads", "secretFiles"])
def test_a_password_in_a_bad_value_is_not_repeated(key):
    with pytest.raises(ForetypeError) as raised:
        Settings().updated({key: "ann:canary@host/[z-a]"}, "here")
    assert "canary" not in str(raised.value)


def test_every_model_option_is_a_setting_and_every_setting_is_documented():
    manual = (Path(__file__).parents[2] / "docs/settings.md").read_text(encoding="utf-8")
    assert {field.name for field in fields(ModelOptions)} <= set(SPECS)
    assert [name for name in SPECS if f"| `{key_of(name)}` |" not in manual] == []
