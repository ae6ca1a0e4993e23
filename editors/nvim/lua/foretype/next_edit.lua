-- Shows the server's next edit in place. Tab goes to it, and Tab again makes it.
local documents = require('foretype.documents')
local keys = require('foretype.keys')
local menus = require('foretype.menus')
local options = require('foretype.options')
local place = require('foretype.place')

local api = vim.api
local M = {}

local REST_MS = 250
local namespace = api.nvim_create_namespace('foretype.next_edit')
local timer = assert(vim.uv.new_timer())
local borrowed = keys.borrower()
local turn = 0

---@class foretype.Edit
---@field client vim.lsp.Client
---@field buf integer
---@field tick integer
---@field from integer[] a row from 0, and a column in bytes
---@field to integer[]
---@field text string
---@field is_import boolean it is made from where the cursor is
local offer ---@type foretype.Edit?

api.nvim_set_hl(0, 'ForetypeOld', { link = 'DiffDelete', default = true })
api.nvim_set_hl(0, 'ForetypeNew', { link = 'DiffAdd', default = true })
api.nvim_set_hl(0, 'ForetypeStruck', { strikethrough = true, default = true })

local function is_current()
  return offer and offer.buf == api.nvim_get_current_buf() and offer.tick == api.nvim_buf_get_changedtick(0)
end

local function can_show()
  local mode = api.nvim_get_mode().mode
  return (mode == 'n' or mode == 'i') and vim.fn.reg_recording() == '' and not require('foretype').suggestion()
end

local function is_at_cursor()
  local row = api.nvim_win_get_cursor(0)[1] - 1
  return offer.is_import or offer.from[1] <= row and row <= offer.to[1]
end

function M.clear()
  timer:stop()
  turn = turn + 1
  if offer and api.nvim_buf_is_valid(offer.buf) then
    api.nvim_buf_clear_namespace(offer.buf, namespace, 0, -1)
  end
  offer = nil
  borrowed.give_back()
end

function M.draw()
  if not is_current() then
    return
  end
  local function mark(at, details)
    api.nvim_buf_set_extmark(0, namespace, at[1], at[2], details)
  end
  api.nvim_buf_clear_namespace(0, namespace, 0, -1)
  mark(offer.from, { end_row = offer.to[1], end_col = offer.to[2], hl_group = { 'ForetypeOld', 'ForetypeStruck' } })
  local written = offer.text:gsub('\n%s*', '⏎'):gsub('\t', ' ')
  mark(offer.to, { virt_text = { { written, 'ForetypeNew' } }, virt_text_pos = 'inline' })
  local row = api.nvim_win_get_cursor(0)[1] - 1
  local way = ('jumps %s line %d'):format(offer.from[1] < row and '↑' or '↓', offer.from[1] + 1)
  local key = (options.current.keys.accept or ''):gsub('^<(.*)>$', '%1')
  local does = offer.is_import and 'imports: ' .. vim.trim(offer.text):gsub('^, ', '') or is_at_cursor() and 'applies' or way
  mark({ row, 0 }, { virt_text = { { ('  %s %s'):format(key, does), 'ForetypeSuggestion' } } })
end

--- Only those of the present mode, since completion plugins map theirs as Insert mode starts.
function M.take_keys()
  borrowed.give_back()
  if is_current() then
    local own, mode = options.current.keys, api.nvim_get_mode().mode:sub(1, 1) == 'i' and 'i' or 'n'
    borrowed.borrow({ { mode, own.accept, 'accept_edit' }, { mode, mode == 'n' and '<Esc>' or own.dismiss, 'dismiss_edit' } })
  end
end

local function in_bytes(position, encoding)
  local line = api.nvim_buf_get_lines(0, position.line, position.line + 1, false)[1]
  return line and { position.line, vim.str_byteindex(line, encoding, position.character, false) }
end

local function ask()
  local client, params = documents.at_cursor()
  if not (client and can_show()) then
    return
  end
  local asked, buf, tick = turn, api.nvim_get_current_buf(), api.nvim_buf_get_changedtick(0)
  client.rpc.request('textDocument/copilotInlineEdit', params, function(_, result)
    local edit = type(result) == 'table' and result.edits[1]
    local is_same = asked == turn and buf == api.nvim_get_current_buf() and tick == api.nvim_buf_get_changedtick(0)
    if not (edit and is_same and can_show()) then
      return
    end
    local from, to = in_bytes(edit.range.start, client.offset_encoding), in_bytes(edit.range['end'], client.offset_encoding)
    if from and to then
      offer = { client = client, buf = buf, tick = tick, from = from, to = to, text = edit.text, is_import = edit.isImport }
      M.take_keys()
      M.draw()
    end
  end)
end

--- The buffer has changed.
function M.ask_soon(delay)
  if not is_current() then
    M.clear()
    timer:start(delay or REST_MS, 0, vim.schedule_wrap(ask))
  end
end

-- Setting 'undolevels' ends the undo step, also in Insert mode.
local function end_undo_step()
  vim.go.undolevels = vim.go.undolevels
end

function M.accept()
  -- While the popup menu is open, the key is the menu's; and in a line's indentation, the user's.
  local is_indenting = vim.fn.mode() == 'i' and not place.now().before:find('%S')
  if not is_current() or menus.is_open() or (is_indenting and (offer.is_import or not is_at_cursor())) then
    M.clear()
    return false
  end
  local from, to, lines = offer.from, offer.to, vim.split(offer.text, '\n', { plain = true })
  if is_at_cursor() then
    local stays = offer.is_import
    M.clear()
    end_undo_step()
    api.nvim_buf_set_text(0, from[1], from[2], to[1], to[2], lines)
    end_undo_step()
    if not stays then
      api.nvim_win_set_cursor(0, { from[1] + #lines, #lines[#lines] + (#lines == 1 and from[2] or 0) })
    end
    M.ask_soon(0)
  else
    vim.cmd("noautocmd normal! m'")
    api.nvim_win_set_cursor(0, { from[1] + 1, from[2] })
    if vim.fn.foldclosed('.') ~= -1 then
      vim.cmd('foldopen!')
    end
    M.draw()
  end
  -- Ghost text here would take the next Tab.
  require('foretype.suggestion').dismiss()
  return true
end

function M.dismiss()
  local client = is_current() and offer.client
  M.clear()
  if client then
    client.rpc.request('workspace/executeCommand', { command = 'foretype.dismissEdit' }, function() end)
  end
  return client and true or false
end

return M
