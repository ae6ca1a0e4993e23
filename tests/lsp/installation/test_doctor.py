import json
import shutil
import sys
import venv
from dataclasses import replace
from xml.sax.saxutils import quoteattr

import pytest
from platformdirs import user_config_path

from foretype_lsp.cli import doctor as command
from foretype_lsp.cli.main import main
from foretype_lsp.installation import jetbrains, trial
from foretype_lsp.settings import SPECS, key_of
from support.scripted import ScriptedBackend


@pytest.fixture
def doctor(release, capsys, monkeypatch):
    """The findings with a scripted backend. Each problem must also be in the plain report."""

    def make_backend(settings, on_state):
        return ScriptedBackend(["width", " * self.height"], settings.model_options(), on_state)

    def doctor(*flags):
        capsys.readouterr()
        status = main(["doctor", "--json", *flags])
        facts = json.loads(capsys.readouterr().out.splitlines()[-1])  # the script prints too
        assert main(["doctor", *flags]) == status == bool(facts["problems"])
        plain = capsys.readouterr().out
        for problem in facts["problems"]:
            assert problem["message"] in plain
            assert problem["remedy"] in plain
        return facts

    monkeypatch.setattr(command, "for_editor", make_backend)
    return doctor


def messages(facts):
    return [problem["message"] for problem in facts["problems"]]


def test_a_healthy_installation_with_real_weights(user, smollm2):
    user.use_model(smollm2)
    user.foretype("setup", "nvim")
    facts = json.loads(user.foretype("doctor", "--json", "--device", "cpu").stdout)
    assert facts["problems"] == []
    assert facts["trial"]["text"].startswith("width * self.height")
    assert facts["model"]["kernels"].startswith("native")
    assert 100 < facts["memory"]["worker_mb"] < facts["memory"]["total_mb"]
    assert facts["speed"].pop("source") == "trial"
    assert min(facts["speed"].values()) > 0
    assert [(each["editor"], each["points_here"]) for each in facts["editors"]] == [
        ("Neovim", True)
    ]
    settings = facts["settings"]
    assert [*settings] == [*map(key_of, SPECS)]
    assert settings["threads"] == {"value": 1, "source": str(user.settings)}
    assert settings["device"] == {"value": "cpu", "source": "the command line"}
    assert settings["drafts"] == {"value": True, "source": "default"}


def test_each_bad_setting_is_named_and_the_good_ones_count(user, doctor):
    user.settings.write_text('thredas = 2\nmodel = "mine"\nweights = "int3"')
    facts = doctor("--chunk", "many")
    causes = ("did you mean threads", "'int3'", "'many'")
    assert all(cause in said for cause, said in zip(causes, messages(facts), strict=True))
    assert facts["model"]["model"] == "mine"
    assert facts["trial"]["text"] == "width * self.height"


def test_it_goes_on_past_a_broken_file_and_a_broken_model(user, doctor):
    main(["setup", "jetbrains"])
    user.settings.write_text("model = ")
    facts = doctor("--model", "broken")
    file, model = messages(facts)
    assert "not valid TOML" in file
    assert model == "The checkpoint is damaged."
    assert facts["model"] is facts["speed"] is facts["trial"] is None
    assert facts["editors"][0]["points_here"]


def test_a_model_that_never_answers(doctor, monkeypatch):
    monkeypatch.setattr(trial, "SAMPLE", "x = HANG")
    monkeypatch.setattr(trial, "PATIENCE_SECONDS", 0.1)
    assert messages(doctor()) == ["The model gave no answer in 0.1 s."]


def test_a_model_too_slow_for_the_deadline(doctor, monkeypatch):
    async def ready(self, ready=ScriptedBackend.ready):
        return replace(await ready(self), prompt_tokens_per_second=9.0, token_ms=500.0)

    monkeypatch.setattr(ScriptedBackend, "ready", ready)
    facts = doctor()
    assert facts["speed"] == {
        "prompt_tokens_per_second": 9,
        "token_ms": 500,
        "source": "calibration",
    }
    assert "deadline of 2000 ms" in messages(facts)[0]
    assert doctor("--deadline", "0")["problems"] == []


def test_a_password_is_not_shown(doctor):
    facts = doctor("--backend", "mqtt://me:secret@127.0.0.1")
    assert "no credentials" in messages(facts)[0]
    assert "me:secret" not in json.dumps(facts)


@pytest.mark.parametrize("editor", ["vscode", "nvim", "vim", "emacs", "helix", "jetbrains"])
def test_a_client_that_starts_another_python(editor, user, doctor, monkeypatch):
    # Stands in for the editor, which unpacks the package.
    unpack = f"""'{sys.base_prefix}/bin/python3' -m zipfile -e "$2" "$HOME/.cursor/extensions"
        cd "$HOME/.cursor/extensions"
        /bin/rm -rf foretype.*; /bin/mv extension foretype.foretype-1.2.3
        echo '[{{"relativeLocation": "foretype.foretype-1.2.3"}}]' > extensions.json"""
    user.add_program("cursor", unpack)
    user.add_program("hx", r"printf 'Configured language servers:\n  ✓ ty: /ty\n'")
    venv.create(other := user.home / "other", symlinks=True)  # a link to the same base as ours
    with monkeypatch.context() as patch:
        patch.setattr("sys.executable", str(other / "bin/python"))
        assert main(["setup", editor]) == 0
    [problem] = doctor()["problems"]
    assert f"starts {other}/bin/python, which belongs to another" in problem["message"]
    shutil.rmtree(other)
    assert "which is gone" in messages(doctor())[0]

    assert main(problem["remedy"].split("`")[1].split()[1:]) == 0
    facts = doctor()
    assert facts["problems"] == []
    assert [client["points_here"] for client in facts["editors"]] == [True]


def test_an_old_plugin_and_an_old_neovim(user, release, doctor):
    main(["setup", "nvim"])
    (release / "nvim/new.lua").touch()
    user.add_program("nvim", "echo NVIM v0.9.5")
    editor, plugin = messages(doctor())
    assert "is Neovim 0.9, and the plugin needs 0.12" in editor
    assert "another version" in plugin


def test_it_says_what_to_switch_off_in_a_jetbrains_ide(doctor, capsys):
    for command_line in (["setup", "jetbrains"], ["doctor"]):
        assert main(command_line) == 0
        assert '"Enable local Full Line completion suggestions"' in capsys.readouterr().out


def test_the_command_that_a_jetbrains_ide_keeps(user, doctor):
    main(["setup", "jetbrains"])
    pythons = {"PyCharm2025.1": "/gone", "PyCharm2025.2": str(user.python), "GoLand2025.1": "/gone"}
    for ide, python in pythons.items():
        (options := user_config_path("JetBrains") / ide / "options").mkdir(parents=True)
        servers = "".join(
            f'<entry><option name="commandLine" value={quoteattr(line)} /></entry>'
            for line in ("gopls", jetbrains.command_line(python))
        )
        file = options / "UserDefinedLanguageServerSettings.xml"
        file.write_text(f"<application>{servers}</application>", encoding="utf-8")
    facts = doctor()
    found = {client["editor"]: client["points_here"] for client in facts["editors"]}
    assert found == {"GoLand2025.1": False, "PyCharm2025.2": True}
    assert messages(facts) == ["GoLand2025.1 starts /gone, which is gone."]
