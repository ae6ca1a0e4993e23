-- What each editor event sets off.
local documents = require('foretype.documents')
local next_edit = require('foretype.next_edit')
local options = require('foretype.options')
local server = require('foretype.server')
local suggestion = require('foretype.suggestion')

local M = {}

local REST_MS = 250
local rest_timer = assert(vim.uv.new_timer())

local announce_cursor = vim.schedule_wrap(function()
  local client, params = documents.at_cursor()
  if client and not suggestion.is_waiting() then -- a request prepares its own place
    client.rpc.notify('foretype/cursor', params)
  end
end)

local function moved()
  rest_timer:start(REST_MS, 0, announce_cursor)
end

--- Bring the server, its documents and the ghost text into line with the current buffer.
--- It waits a moment, since plugins make a buffer special only after they enter it.
M.refresh = vim.schedule_wrap(function()
  if not options.why_off(0) then
    server.start(M.refresh)
  end
  documents.sync_all()
  suggestion.retry()
  moved()
end)

function M.listen()
  local group = vim.api.nvim_create_augroup('foretype', {})
  local function on(events, callback, pattern)
    vim.api.nvim_create_autocmd(events, {
      group = group,
      pattern = pattern,
      callback = function()
        callback() -- a true result would delete the autocommand
      end,
    })
  end
  require('foretype.menus').listen(group, suggestion.update)
  on({ 'WinScrolled', 'WinResized' }, suggestion.update)
  on({ 'BufEnter', 'BufFilePost', 'FileType' }, M.refresh)
  on({ 'CursorMoved', 'CursorMovedI' }, moved)
  on({ 'TextChangedI', 'TextChangedP', 'CursorMovedI' }, suggestion.update)
  -- Edits go out as whole lines, from which the server cannot tell where the cursor is.
  on({ 'TextChanged', 'TextChangedI', 'TextChangedP' }, announce_cursor)
  on({ 'InsertEnter', 'CompleteChanged', 'CompleteDone' }, vim.schedule_wrap(suggestion.update))
  vim.api.nvim_create_autocmd('BufWritePost', {
    group = group,
    callback = function(event)
      documents.saved(event.buf)
    end,
  })
  on({ 'TextChanged', 'TextChangedI', 'TextChangedP', 'CompleteDone' }, next_edit.ask_soon)
  on('ModeChanged', next_edit.take_keys, { 'i*:[^i]*', '[^i]*:i*' })
  on('ModeChanged', next_edit.ask_soon, 'i*:n') -- ghost text may have stood in its way
  on({ 'CursorMoved', 'CursorMovedI' }, next_edit.draw)
  on({ 'BufLeave', 'WinLeave' }, next_edit.clear)
  on({ 'BufLeave', 'WinLeave' }, suggestion.clear)
  on('ModeChanged', suggestion.clear, 'i*:[^i]*') -- InsertLeave misses CTRL-C
end

return M
