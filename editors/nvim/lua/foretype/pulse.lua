-- Ends a server that no longer answers. Ticks are counted, so a machine's sleep is no silence.
local M = { TICK_MS = 3000 }

local SILENT_TICKS, STARTING_TICKS = 5, 20
local timer = assert(vim.uv.new_timer())

function M.stop()
  timer:stop()
end

--- Neovim does not tell a server's process id, and a frozen one takes no signal but KILL.
---@param start fun(): integer? starts the server and returns its client's id
---@param on_frozen function
function M.watch(start, on_frozen)
  local function children()
    return vim.api.nvim_get_proc_children(vim.uv.os_getpid())
  end
  local before = children()
  local id = start()
  local pid = vim.iter(children()):find(function(it)
    return not vim.list_contains(before, it)
  end)
  local silent, has_started = 0, false
  local function tick()
    local client = id and vim.lsp.get_client_by_id(id)
    if not client or client:is_stopped() then
      return
    end
    silent = client.initialized and not has_started and 1 or silent + 1
    has_started = client.initialized
    -- Set anew each time, so that no ticks pile up while the editor itself is busy.
    timer:start(M.TICK_MS, 0, vim.schedule_wrap(tick))
    if silent > (client.initialized and SILENT_TICKS or STARTING_TICKS) then
      on_frozen()
      return pid and vim.uv.kill(pid, 'sigkill') or client:stop(true)
    elseif client.initialized then
      client.rpc.request('foretype/usage', vim.empty_dict(), function()
        silent = 0
      end)
    end
  end
  timer:start(M.TICK_MS, 0, vim.schedule_wrap(tick))
  return id
end

return M
