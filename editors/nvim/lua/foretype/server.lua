-- The one server process that all buffers share.
local options = require('foretype.options')
local pulse = require('foretype.pulse')
local status = require('foretype.status')

local M = {}

local FIRST_DELAY_MS, LONGEST_DELAY_MS, STEADY_MS = 500, 60000, 60000

local launched -- the config of the last start; it stays after a crash, until the delay is over
local client_id
local delay = FIRST_DELAY_MS

local function launch_options()
  local o = options.current
  local given = { model = o.model, backend = o.backend, format = o.format, device = o.device }
  return o.cmd, vim.tbl_extend('force', vim.empty_dict(), given)
end

local function settings()
  local o = options.current
  return { foretype = vim.tbl_extend('force', vim.empty_dict(), o.settings, o.auto and {} or { automatic = false }) }
end

--- The client, once the server can take messages.
---@return vim.lsp.Client?
function M.client()
  local client = client_id and vim.lsp.get_client_by_id(client_id)
  return client and client.initialized and not client:is_stopped() and client or nil
end

function M.client_or_explain()
  return M.client() or status.say(status.of_buffer().message)
end

--- A sentence with a remedy, if the command cannot be run.
function M.why_missing()
  local program = options.current.cmd[1]
  if vim.fn.executable(program) == 0 then
    return ('Cannot run %s. Run `foretype setup nvim` in a terminal, or give setup() a cmd.'):format(program)
  end
end

--- Start the server, unless that was done.
---@param on_change function called when the server connects, becomes ready or exits
function M.start(on_change)
  if launched then
    return
  end
  local cmd, init_options = launch_options()
  local config = { name = 'foretype', argv = cmd, init_options = init_options, settings = settings() }
  launched = config
  local started_at, cause = vim.uv.now(), nil
  local function fail(message)
    status.set({ state = 'error', message = message })
    delay = vim.uv.now() - started_at > STEADY_MS and FIRST_DELAY_MS or delay
    vim.defer_fn(function()
      if launched == config and not M.client() then
        launched, client_id = nil, nil
        on_change()
      end
    end, delay)
    delay = math.min(2 * delay, LONGEST_DELAY_MS)
  end
  local missing = M.why_missing()
  if missing then
    return fail(missing)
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
  local exited = vim.schedule_wrap(while_current(function(code, signal)
    if code == 0 and signal == 0 then
      status.set({ state = 'off', message = 'The server was stopped; :Foretype restart starts it.' })
    else
      cause = cause or ('stopped with %s'):format(signal ~= 0 and 'signal ' .. signal or 'exit code ' .. code)
      fail(('The server %s, and will be started again. :Foretype log and `foretype doctor` show why.'):format(cause))
    end
    on_change()
  end))
  -- Neovim would add a warning of its own at each exit.
  config.cmd = function(dispatchers)
    local function on_exit(code, signal)
      dispatchers.on_exit(0, 0)
      exited(code, signal)
    end
    return vim.lsp.rpc.start(cmd, vim.tbl_extend('force', dispatchers, { on_exit = on_exit }))
  end
  config.handlers = {
    ['foretype/status'] = while_current(function(_, params)
      local before = status.of_server()
      status.set(params)
      if params.info and (not before.info or before.state ~= params.state) then
        on_change()
      end
    end),
    -- The server logs only settings that it ignores, which the user needs to hear of.
    ['window/logMessage'] = while_current(function(_, params)
      status.say(params.message, vim.log.levels.WARN)
    end),
  }
  config.capabilities = { experimental = { replaceClosers = true, nextEdits = true, fileStatus = true } }
  if status.of_server().state ~= 'error' then -- else that stands until the new server speaks
    status.set({ state = 'loading', message = 'Starting the server.' })
  end
  local function never()
    return false
  end
  client_id = pulse.watch(function()
    return vim.lsp.start(config, { attach = false, silent = true, reuse_client = never })
  end, function()
    cause = 'stopped answering'
  end)
  if not client_id then
    fail(('Cannot start %s. Run `foretype setup nvim` in a terminal.'):format(cmd[1]))
  end
end

function M.stop()
  local client = client_id and vim.lsp.get_client_by_id(client_id)
  launched, client_id, delay = nil, nil, FIRST_DELAY_MS
  pulse.stop()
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
  local is_same = vim.deep_equal({ launched.argv, launched.init_options }, { launch_options() })
  if not (options.current.enabled and is_alive and is_same) then
    M.stop()
  elseif client and not vim.deep_equal(client.settings, settings()) then
    client.settings = settings()
    client:notify('workspace/didChangeConfiguration', { settings = client.settings })
  end
end

return M
