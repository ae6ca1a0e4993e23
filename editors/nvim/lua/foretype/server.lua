-- The one server process that all buffers share.
local options = require('foretype.options')
local status = require('foretype.status')

local M = {}

local launched -- the config of the last start; it stays after a crash, so that none loops
local client_id

local function launch_options()
  local o = options.current
  local given = { model = o.model, backend = o.backend, format = o.format, device = o.device }
  return o.cmd, vim.tbl_extend('force', vim.empty_dict(), given)
end

local function settings()
  return { foretype = vim.tbl_extend('force', vim.empty_dict(), options.current.settings) }
end

--- The client, once the server can take messages.
---@return vim.lsp.Client?
function M.client()
  local client = client_id and vim.lsp.get_client_by_id(client_id)
  return client and client.initialized and not client:is_stopped() and client or nil
end

--- A sentence with a remedy, if the command cannot be run.
function M.why_missing()
  local program = options.current.cmd[1]
  if vim.fn.executable(program) == 0 then
    return ('Cannot run %s. Run `foretype setup nvim` in a terminal, or give setup() a cmd.'):format(program)
  end
end

local function exited(code, signal)
  if code == 0 and signal == 0 then
    return status.set({ state = 'off', message = 'The server was stopped; :Foretype restart starts it.' })
  end
  local cause = signal ~= 0 and 'signal ' .. signal or 'exit code ' .. code
  status.fail(
    ('The server stopped with %s. Try :Foretype restart; :Foretype log and `foretype doctor` show why.'):format(cause)
  )
end

--- Start the server, unless that was done.
---@param on_change function called when the server connects, becomes ready or exits
function M.start(on_change)
  if launched then
    return
  end
  local cmd, init_options = launch_options()
  local config = { name = 'foretype', cmd = cmd, init_options = init_options, settings = settings() }
  launched = config
  local missing = M.why_missing()
  if missing then
    return status.fail(missing)
  end

  -- A server that was replaced may still be talking.
  local function while_current(callback)
    return function(...)
      if launched == config and vim.v.exiting == vim.NIL then
        callback(...)
      end
    end
  end
  config.on_init = while_current(function(client)
    client_id = client.id -- new after `:lsp restart`
    M.follow_options()
    on_change()
  end)
  config.on_exit = vim.schedule_wrap(while_current(function(code, signal)
    exited(code, signal)
    on_change()
  end))
  config.handlers = {
    ['foretype/status'] = while_current(function(_, params)
      local was_ready = status.of_server().state == 'ready'
      status.set(params)
      if params.state == 'ready' and not was_ready then
        on_change()
      end
    end),
    -- The server logs only settings that it ignores, which the user needs to hear of.
    ['window/logMessage'] = while_current(function(_, params)
      status.say(params.message, vim.log.levels.WARN)
    end),
  }
  config.capabilities = { experimental = { replaceClosers = true, nextEdits = true } }
  status.set({ state = 'loading', message = 'Starting the server.' })
  client_id = vim.lsp.start(config, {
    attach = false,
    silent = true,
    reuse_client = function()
      return false
    end,
  })
  if not client_id then
    status.fail(('Cannot start %s. Run `foretype setup nvim` in a terminal.'):format(cmd[1]))
  end
end

function M.stop()
  local client = client_id and vim.lsp.get_client_by_id(client_id)
  launched, client_id = nil, nil
  if client then
    client:stop(3000)
  end
  status.set(nil)
end

--- Send changed settings; or stop a server that they cannot reach, so that the next start has them.
function M.follow_options()
  if not launched then
    return
  end
  local client = M.client()
  local is_alive = client_id and vim.lsp.get_client_by_id(client_id)
  local is_same = vim.deep_equal({ launched.cmd, launched.init_options }, { launch_options() })
  if not (options.current.enabled and is_alive and is_same) then
    M.stop()
  elseif client and not vim.deep_equal(client.settings, settings()) then
    client.settings = settings()
    client:notify('workspace/didChangeConfiguration', { settings = client.settings })
  end
end

return M
