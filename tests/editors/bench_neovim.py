"""Time from the last key to drawn ghost text: the plugin beside Neovim's built-in client.

Run it from the repository: PYTHONPATH=tests python tests/editors/bench_neovim.py [SERVE FLAGS]
"""

import contextlib
import statistics
import sys
import tempfile
import textwrap
import time
from pathlib import Path

from foretype_instruments.client import SERVE
from support.neovim import running_editor

TRIALS = 20
SOURCE = Path(textwrap.__file__).read_text(encoding="utf-8").splitlines()

# The same clocks for both clients: at the key, around the request, and after a redraw.
CLOCKS = """
clock = {}
local function now() return vim.uv.hrtime() / 1e6 end
vim.on_key(function() clock = { key = now() } end)
local start = vim.lsp.rpc.start
vim.lsp.rpc.start = function(...)
  local rpc = start(...)
  local request = rpc.request
  rpc.request = function(method, params, callback, ...)
    local trial, sent = clock, now()
    return request(method, params, function(problem, result, ...)
      trial.server, trial.is_empty = now() - sent, vim.tbl_isempty(result or {})
      callback(problem, result, ...)
    end, ...)
  end
  return rpc
end
vim.api.nvim_set_decoration_provider(vim.api.nvim_create_namespace('clock'), {
  on_end = function()
    local marks = vim.api.nvim_buf_get_extmarks(0, -1, 0, -1, { type = 'virt_text' })
    if clock.server and #marks > 0 then
      clock.total = clock.total or now() - clock.key
    end
  end,
})
"""
CLIENTS = {
    "Plugin": """
        require('foretype').setup({ cmd = ... })
        function is_ready() return require('foretype').status().state == 'ready' end
    """,
    "Built-in client": """
        local state
        local handlers = { ['foretype/status'] = function(_, status) state = status.state end }
        vim.lsp.inline_completion.enable()
        vim.lsp.start({ name = 'foretype', cmd = ..., handlers = handlers })
        function is_ready() return state == 'ready' end
    """,
}


def open_editor(stack, client, cmd):
    editor = stack.enter_context(
        running_editor(Path(stack.enter_context(tempfile.TemporaryDirectory())))
    )
    editor.edit("textwrap.py", "\n".join(SOURCE) + "\n")
    editor.nvim.ui_attach(100, 40, ext_linegrid=True)
    editor.lua(CLOCKS)
    editor.lua(client, cmd)
    editor.wait_for(lambda: editor.lua("return is_ready()"))
    return editor


def trial(editor, row):
    """Retype a line up to its ` = `. Return (total, server) ms, or None if nothing was offered."""
    editor.type(f"{row}G0f=ld$")
    time.sleep(0.6)  # a user looks before typing
    editor.type("A ")
    editor.wait_for(lambda: editor.lua("return clock.total ~= nil or clock.is_empty == true"))
    clock = editor.lua("return clock")
    editor.type("<Esc>:undo 0<CR>")
    return None if clock["is_empty"] else (clock["total"], clock["server"])


def main():
    cmd = [*SERVE, "--threshold", "0", "--deadline", "0", *sys.argv[1:]]
    rows = [row for row, line in enumerate(SOURCE, 1) if " = " in line][:TRIALS]
    with contextlib.ExitStack() as stack:
        editors = {name: open_editor(stack, client, cmd) for name, client in CLIENTS.items()}
        trials = [{name: trial(editor, row) for name, editor in editors.items()} for row in rows]
    for name in CLIENTS:
        times = [it[name] for it in trials if all(it.values())]
        added = [total - server for total, server in times]
        total, server = map(statistics.median, zip(*times, strict=True))
        print(
            f"{name}: {len(times)} suggestions; medians: key to ghost text {total:.0f} ms, "
            f"server {server:.0f} ms, added {statistics.median(added):.1f} ms "
            f"(at most {max(added):.1f} ms)"
        )


if __name__ == "__main__":
    main()
