-- What the user is told.
local options = require('foretype.options')

local M = {}

-- An ordinary start stays quiet; a download does not.
local QUIET_LOADING_SECONDS = 10

local STOPPED = { state = 'off', message = 'The server is not running.' }
local latest = STOPPED
local loading_since, progress_id, said_error

function M.say(message, level)
  vim.notify('Foretype: ' .. message, level)
end

local function show_progress()
  local is_loading = latest.state == 'loading'
  loading_since = is_loading and (loading_since or os.time()) or nil
  if progress_id or (is_loading and os.time() - loading_since >= QUIET_LOADING_SECONDS) then
    -- A message that wraps would stop the user with a prompt.
    local text = vim.fn.strcharpart(is_loading and latest.message or latest.state, 0, vim.v.echospace - 18)
    local id = vim.api.nvim_echo({ { text } }, false, {
      kind = 'progress',
      id = progress_id,
      source = 'foretype',
      title = 'Foretype',
      status = is_loading and 'running' or latest.state == 'error' and 'failed' or 'success',
      percent = latest.fraction and math.floor(latest.fraction * 100),
    })
    progress_id = is_loading and id or nil
  end
end

--- The user has asked for a model, so its loading shows from the start.
function M.show_next_loading()
  loading_since = 0
end

function M.say_error(message)
  if message ~= said_error then
    M.say(message, vim.log.levels.ERROR)
  end
end

-- An error is said once, however often a retry meets it, and is wiped once it is mended.
local function show_error()
  if latest.state == 'error' then
    M.say_error(latest.message)
    said_error = latest.message
  elseif said_error and (latest.state == 'ready' or latest.state == 'off') then
    said_error = nil
    vim.api.nvim_echo({ { '' } }, false, {})
  end
end

--- Record the server's status; nil means that it was stopped.
function M.set(status)
  local before = latest
  latest = status or STOPPED
  if M.label(latest) ~= M.label(before) or latest.uri ~= before.uri then
    vim.cmd('redrawstatus!')
  end
  show_error()
  show_progress()
  vim.api.nvim_exec_autocmds('User', { pattern = 'ForetypeStatus', modeline = false })
end

function M.of_server()
  return latest
end

--- The one status: of the current buffer, under the options in force.
function M.of_buffer()
  local reason = options.why_off(0)
  if reason then
    return { state = 'off', message = reason }
  elseif latest.uri and latest.state ~= 'error' and latest.uri ~= require('foretype.documents').uri_of(0) then
    return { state = 'ready', message = 'Ready.', info = latest.info } -- until the server hears of the move
  end
  return vim.deepcopy(latest)
end

--- The state in a word or two.
function M.label(status)
  local word = status.waiting and 'waiting' or status.state
  return word .. (status.fraction and (' %d%%'):format(status.fraction * 100 + 0.5) or '')
end

return M
