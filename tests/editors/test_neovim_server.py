"""How the Neovim plugin runs the server: options, documents, status and faults."""

import random
import sys

import psutil
import pytest

from foretype_inference.folders import cache_folder
from support.neovim import PLUGIN, SCRIPTED, running_editor


@pytest.fixture
def editor(tmp_path):
    with running_editor(tmp_path) as editor:
        editor.edit("a.py", "import os\n")
        yield editor


def prefix_at_end(editor):
    """The text that the model gets for a request by hand at the end of the buffer."""
    count = len(editor.records("request"))
    editor.type("<Esc>G$:Foretype suggest<CR>")
    editor.wait_for(lambda: len(editor.records("request")) > count)
    # Or its second try could pass for the next request.
    editor.wait_for(lambda: editor.lua("return require('foretype.suggestion').is_waiting()"), False)
    editor.type("<Esc>")
    return editor.records("request")[count]["prefix"]


def health(editor):
    editor.command("checkhealth foretype")
    editor.wait_for(lambda: editor.nvim.eval("&filetype"), "checkhealth")
    return editor.text()


def test_the_servers_copy_follows_any_edit(editor):
    editor.start(auto=False)
    edits = "oé🙂<Esc> Oab<CR>c<Esc> dd J x u u <C-r> yyp ggdG gg G k >> "
    edits += ":g/a/d<CR> :m0<CR> :%s/c/\\r/e<CR> :sort<CR> :e!<CR>"
    choose = random.Random(1)
    for _ in range(80):
        for keys in choose.choices(edits.split(), k=choose.randint(1, 4)):
            editor.type(keys)
        editor.type("".join(choose.choices(["dd", "yyP", "Oq<Esc>", "u", "gg", "G"], k=3)))
        editor.command("let v:errmsg = ''")
        assert prefix_at_end(editor) == editor.text()


def test_stray_bytes_do_not_shift_the_servers_copy(editor):
    editor.start(auto=False)
    editor.edit("b.py", b"a = 1\r\nb = '\r'\nc = 3\n")
    assert prefix_at_end(editor) == "a = 1\nb = ' '\nc = 3"
    editor.lua(r"vim.api.nvim_buf_set_lines(0, 1, 2, true, { 'b = \255' })")
    assert prefix_at_end(editor) == "a = 1\nb = ?\nc = 3"


def test_one_server_follows_roots_renames_and_unnamed_buffers(editor):
    editor.start(auto=False)
    for project in ["one", "two"]:
        (editor.folder / project / ".git").mkdir(parents=True)
        editor.edit(f"{project}/src/b.py", f"{project} = \n")
        assert prefix_at_end(editor) == f"{project} = "
        assert editor.records("request")[-1]["path"] == f"{project}/src/b.py"
    editor.command("file two/c.py")
    prefix_at_end(editor)
    assert editor.records("request")[-1]["path"] == "two/c.py"
    for text in ["first", "second"]:
        editor.type(f":enew<CR>i{text}")
        assert prefix_at_end(editor) == text
    editor.command("bprevious")
    assert prefix_at_end(editor) == "first"
    assert len(editor.records("made")) == 1


def test_a_resting_cursor_warms_its_place_in_normal_mode(editor):
    editor.edit("b.py", "first = 1\nsecond = 2\n")
    editor.start()
    editor.type("jw")
    editor.wait_for(lambda: "first = 1\nsecond " in [it["prefix"] for it in editor.records("warm")])
    assert editor.records("request") == []


def test_switching_off_and_on(editor):
    editor.start()
    editor.type_and_see("ox = ", "answer()")
    editor.command("Foretype disable python")
    assert editor.ghost() == ""
    editor.type("1<CR>y = ")
    editor.command("sleep 100m | Foretype status")
    assert editor.messages()[-1] == 'Foretype: off. Suggestions are off for the filetype "python".'
    assert len(editor.records("request")) == 1
    editor.command("Foretype toggle python")
    editor.wait_for(editor.ghost, "answer()")

    editor.command("Foretype disable")
    editor.wait_for(lambda: len(editor.records("closed")) > 0)
    assert editor.lua("return require('foretype').statusline()") == "Foretype off"
    editor.type("2<CR>z = ")
    editor.command("Foretype enable")
    editor.wait_for(editor.ghost, "answer()")
    assert editor.records("request")[-1]["prefix"] == "import os\nx = 1\ny = 2\nz = "


def test_special_buffers_start_no_server(editor):
    editor.command("enew | set buftype=nofile")
    editor.setup(cmd=SCRIPTED)
    editor.type("ix = <M-\\>")
    assert editor.messages() == ["Foretype: This is a special buffer, so it gets no suggestions."]
    assert editor.lua("return #vim.lsp.get_clients({ _uninitialized = true })") == 0


def test_changed_options_apply_by_themselves(editor):
    def server_id():
        return editor.lua("return vim.lsp.get_clients({ name = 'foretype' })[1].id")

    def info(name):
        return editor.status().get("info", {}).get(name)

    editor.start(model="first", settings={"token_budget": 64})
    assert (info("model"), info("token_budget")) == ("first", 64)
    first = server_id()
    editor.setup(settings={"token_budget": 128}, keys={"accept": "<C-j>"})
    editor.wait_for(lambda: info("token_budget"), 128)
    assert server_id() == first
    editor.setup(model="second")
    editor.wait_for(lambda: info("model"), "second")
    editor.type_and_see("ox = ", "answer()")
    editor.type("<C-j>")
    assert editor.text() == "import os\nx = answer()"
    assert editor.messages() == []
    editor.setup(settings={"treshold": 0.1})
    editor.wait_for(lambda: "did you mean threshold?" in str(editor.messages()))


def test_loading_shows_progress_and_an_error_its_cause(editor):
    editor.command("set laststatus=2 statusline=%{v:lua.require'foretype'.statusline()}")
    # Each look at the clock finds a minute gone, as in a long download.
    editor.lua("local now = 0; os.time = function() now = now + 60; return now end")
    editor.command("autocmd Progress * let g:progress = v:true")
    editor.setup(cmd=SCRIPTED, model="endless")
    editor.wait_for(lambda: "Foretype loading 50%" in editor.screen(24))
    assert editor.nvim.vars["progress"]
    editor.command("Foretype")
    assert editor.messages() == ["Foretype: loading 50%. Downloading."]
    editor.setup(model="broken")
    editor.wait_for(lambda: "The checkpoint is damaged." in str(editor.messages()))
    assert "ERROR Server: error. The checkpoint is damaged." in health(editor)


def test_silence_has_a_reason(editor):
    editor.start()
    editor.type("wi")
    editor.wait_for(
        lambda: editor.status().get("reason"), "The cursor is in the middle of existing text."
    )
    editor.type("<Esc>")
    editor.edit(".env", "KEY=\n")
    editor.type("A<M-\\>")
    editor.wait_for(
        editor.messages, ["Foretype: This file may hold secrets, so it gets no suggestions."]
    )
    editor.type("<Esc>")
    assert "OK Server: " in health(editor)


def test_a_missing_server_names_the_remedy_once(editor):
    editor.setup(cmd=[str(editor.folder / "absent")])
    editor.wait_for_state("error")
    editor.edit("b.py")
    editor.type("ix<Tab>y<Esc>")
    assert editor.text() == "x   y"
    [message] = editor.messages()
    assert "absent. Run `foretype setup nvim`" in message
    assert "ERROR Cannot run" in health(editor)


def test_a_server_that_fails_at_once_leaves_its_cause_in_the_log(editor):
    editor.setup(cmd=[sys.executable, "-m", "no_such_module"])
    editor.wait_for_state("error")
    assert "stopped with exit code 1" in editor.status()["message"]
    editor.command("Foretype log")
    assert "No module named no_such_module" in editor.text()


@pytest.mark.parametrize(
    ("fault", "cause"), [("kill", "signal 9"), ("suspend", "stopped answering")]
)
def test_a_dead_or_frozen_server_comes_back_by_itself(editor, fault, cause):
    editor.start()
    [server] = psutil.Process(editor.nvim.funcs.getpid()).children()
    getattr(server, fault)()
    editor.lua("require('foretype.pulse').TICK_MS = 20")
    editor.wait_for(lambda: cause in str(editor.messages()))
    editor.lua("require('foretype.pulse').TICK_MS = 3000")
    editor.type("ox = 1<Esc>")
    editor.type_and_see("oy = ", "answer()")
    assert editor.records("request")[-1]["prefix"] == "import os\nx = 1\ny = "
    assert not server.is_running()
    assert len(editor.messages()) == 1


def test_restarts_back_off_behind_one_steady_error(editor):
    editor.lua(
        """
        delays, states = {}, {}
        local defer = vim.defer_fn
        vim.defer_fn = function(work, delay)
          local is_restart = delay >= 500 and #delays < 9
          if is_restart then table.insert(delays, delay) end
          return defer(work, is_restart and 0 or delay)
        end
        vim.api.nvim_create_autocmd('User', { pattern = 'ForetypeStatus', callback = function()
          table.insert(states, require('foretype').status().state)
        end })
        """
    )
    editor.setup(cmd=["sh", "-c", "read line; exit 3"])
    editor.wait_for(lambda: editor.lua("return #delays"), 9)
    assert editor.lua("return delays") == [500 * 2**n for n in range(7)] + [60_000] * 2
    assert set(editor.lua("return states")[1:]) == {"error"}
    assert len(editor.messages()) == 1


def test_a_wrong_model_is_mended_from_the_list(editor, tmp_path):
    def model():
        return editor.status().get("info", {}).get("model")

    (settings := tmp_path / "config.toml").write_text('model = "broken"\n')
    editor.lua("vim.env.FORETYPE_CONFIG = ...", str(settings))
    editor.setup(cmd=SCRIPTED)
    editor.wait_for(editor.messages, ["Foretype: The checkpoint is damaged."])
    editor.lua(
        """
        vim.ui.select = function(models, how, choose)
          for _, it in ipairs(models) do
            if how.format_item(it):find('^  mistral%S* %(.* to download') then return choose(it) end
          end
        end
        """
    )
    editor.command("Foretype model")
    editor.wait_for(lambda: "Using mistral" in editor.messages()[-1])
    chosen = model()
    editor.command("autocmd Progress * let g:progress = v:true")
    editor.command("Foretype model endless")
    editor.wait_for(lambda: editor.status().get("fraction"), 0.5)
    assert editor.nvim.vars["progress"]
    editor.command("Foretype cancel")
    editor.wait_for(model, chosen)
    assert settings.read_text() == f'model = "{chosen}"\n'
    editor.type_and_see("ox = ", "answer()")


def test_the_status_follows_the_buffer_and_a_snooze(editor):
    editor.start(settings={"off_files": ["*.md"]})
    for name, state in [(".env", "off"), ("a.py", "ready"), ("b.md", "off"), ("a.py", "ready")]:
        editor.edit(name, "x\n")
        editor.wait_for(lambda: editor.status().get("uri"), (editor.folder / name).as_uri())
        assert editor.status()["state"] == state
    editor.command("Foretype snooze 5")
    editor.wait_for(lambda: "Snoozed until" in str(editor.messages()))
    saved = cache_folder() / "snooze"
    editor.wait_for(lambda: saved.exists() and str(editor.nvim.funcs.getpid()) in saved.read_text())
    psutil.Process(editor.nvim.funcs.getpid()).children()[0].kill()
    editor.wait_for(lambda: len(editor.records("made")), 2)
    editor.wait_for_state("off")
    editor.type("ox = ")
    editor.wait_for(lambda: "Snoozed" in editor.status().get("reason", ""))
    editor.command("Foretype snooze 0")
    editor.wait_for(editor.ghost, "answer()")
    assert len(editor.records("request")) == 1


def test_an_empty_answer_that_crosses_the_news_of_a_loaded_model_is_asked_again(editor):
    editor.start()
    editor.lua(
        """
        local rpc = require('foretype.server').client().rpc
        local request = rpc.request
        rpc.request = function(_, _, answer)
          answer_late = function() rpc.request = request; answer(nil, {}) end
          return true, 0
        end
        """
    )
    editor.type("ox = ")
    editor.wait_for(lambda: editor.lua("return answer_late ~= nil"))
    editor.lua("require('foretype.suggestion').retry(); answer_late()")
    editor.wait_for(editor.ghost, "answer()")


def test_the_command_defaults_to_the_installation(editor):
    module = editor.folder / "lua" / "foretype" / "installation.lua"
    module.parent.mkdir(parents=True)
    module.write_text("return { cmd = { " + ", ".join(f"[[{it}]]" for it in SCRIPTED) + " } }")
    editor.lua("vim.opt.runtimepath:append(...)", str(editor.folder))
    assert editor.lua("return require('foretype').is_set_up") is False
    editor.lua("require('foretype').setup()")
    assert editor.lua("return require('foretype').is_set_up") is True
    editor.type_and_see("ox = ", "answer()")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("lua require('foretype').setup({ modle = 'x' })", "There is no option modle"),
        ("lua require('foretype').setup({ cmd = 'x' })", "cmd must be a table, not a string"),
        ("lua require('foretype').setup({ cmd = {} })", "cmd must be a list of strings"),
        (
            "lua require('foretype').setup({ keys = { accept = true } })",
            "keys.accept must be a key",
        ),
        ("lua require('foretype').setup({ filetypes = { 'c' } })", "{ markdown = false }"),
        ("runtime plugin/foretype.lua | Foretype stauts", 'There is no command "stauts"'),
    ],
)
def test_a_mistake_gets_one_sentence(editor, command, cause):
    editor.command(command)
    [message] = editor.messages()
    assert cause in message


def test_the_help_tags_are_current(editor):
    (editor.folder / "foretype.txt").write_bytes((PLUGIN / "doc" / "foretype.txt").read_bytes())
    editor.command("helptags .")
    assert (editor.folder / "tags").read_text() == (PLUGIN / "doc" / "tags").read_text()
