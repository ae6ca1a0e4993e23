-- Asks for a suggestion, keeps it true to the buffer, and accepts it.
local documents = require('foretype.documents')
local ghost = require('foretype.ghost')
local keys = require('foretype.keys')
local next_edit = require('foretype.next_edit')
local options = require('foretype.options')
local place = require('foretype.place')
local status = require('foretype.status')

local api = vim.api
local M = {}

local INVOKED, AUTOMATIC = 1, 2

local borrowed = keys.borrower()
local offer ---@type foretype.Offer?
local settled ---@type foretype.Place? asked or dismissed here, so not to be asked again
local pending ---@type { client: vim.lsp.Client, id: integer, is_outdated?: boolean }?

-- The popup menu owns the line, and the keys, once one of its items is selected. A macro would
-- record the accepting key and not its text.
local function can_show()
  return api.nvim_get_mode().mode:sub(1, 1) == 'i'
    and vim.fn.reg_recording() == ''
    and not (vim.fn.pumvisible() == 1 and vim.fn.complete_info({ 'selected' }).selected >= 0)
end

local function cancel()
  if pending and not pending.client:is_stopped() then
    pending.client.rpc.notify('$/cancelRequest', { id = pending.id })
  end
  pending = nil
end

local function show(new)
  next_edit.clear()
  offer = new
  ghost.show(offer)
  borrowed.borrow(vim.tbl_map(function(action)
    return { 'i', options.current.keys[action], action }
  end, { 'accept', 'accept_word', 'accept_line', 'dismiss' }))
end

local function hide()
  offer = nil
  ghost.hide()
  borrowed.give_back()
end

local function explain_silence()
  local now = status.of_buffer()
  status.say(now.state == 'ready' and (now.reason or 'There is no suggestion here.') or now.message)
end

local function ask(trigger)
  cancel()
  local here = place.now()
  settled = here
  local client, params = documents.at_cursor()
  if not client then
    return trigger == INVOKED and explain_silence()
  end
  params.context = { triggerKind = trigger }
  local request = { client = client }
  local _, id = client.rpc.request('textDocument/inlineCompletion', params, function(_, result)
    if pending ~= request then
      return
    end
    pending = nil
    if not (can_show() and vim.deep_equal(here, place.now())) then
      return
    end
    local item = type(result) == 'table' and (result.items or result)[1]
    if item then
      local replaces = item.range['end'].character > item.range.start.character
      show({ text = item.insertText, place = here, replaces = replaces })
    elseif trigger == INVOKED then
      explain_silence()
    elseif request.is_outdated then
      M.retry()
    end
  end)
  request.id, pending = id, id and request
end

--- The offer as it stands in the buffer at this moment.
---@return foretype.Offer?
local function current()
  return offer and can_show() and place.rest_of(offer, place.now()) or nil
end

---@return string?
function M.text()
  return (current() or {}).text
end

--- Drop the suggestion and the request for one.
function M.clear()
  cancel()
  hide()
  settled = nil
end

--- Follow an edit or a move. Typing along a suggestion shortens it in the same redraw.
function M.update()
  if not can_show() then
    return M.clear()
  end
  local here, rest = place.now(), current()
  if not vim.deep_equal(here, settled) then
    cancel()
    settled = nil
  end
  if rest then
    return show(rest)
  end
  hide()
  if options.current.auto and not settled then
    ask(AUTOMATIC)
  end
end

--- Ask again where there was no answer, because the server has changed.
function M.retry()
  if pending then
    pending.is_outdated = true -- an empty answer may be on its way from before the change
  elseif not offer then
    settled = nil
    M.update()
  end
end

function M.is_waiting()
  return pending ~= nil
end

function M.invoke()
  ask(INVOKED)
end

function M.dismiss()
  local was_showing = M.text() ~= nil
  M.clear()
  settled = place.now()
  return was_showing
end

-- Blanks and line breaks go with the word or line that follows them.
local function first(part, text)
  local blanks, line = text:match('^(%s*)([^\n]*)')
  if part == 'word' then
    return blanks .. vim.fn.matchstr(line, [[^\k\+\|^\%(\k\@!\S\)\+]])
  end
  return part == 'line' and blanks .. line or text
end

-- A closer stays in the buffer until the accepted text reaches it.
local function delete_reached_closers(here, still_to_come)
  local closing = still_to_come:gsub('%b()', ''):gsub('%b[]', ''):gsub('%b{}', '')
  local reached = 0
  while not place.holds(closing, here.after:sub(reached + 1)) do
    reached = reached + 1
  end
  api.nvim_buf_set_text(here.buf, here.row - 1, #here.before, here.row - 1, #here.before + reached, {})
end

--- The second half of accept().
function M.insert(part)
  local rest = current()
  if rest then
    local text = first(part, rest.text)
    if rest.replaces then
      delete_reached_closers(rest.place, rest.text:sub(#text + 1))
    end
    -- A paste is repeated by `.`, and passes by indenting, abbreviations and auto-pair mappings.
    api.nvim_paste(text, false, -1)
    M.update()
  end
end

--- Works through keys, so that an expression mapping may call it.
---@param part 'all'|'word'|'line'
function M.accept(part)
  if not M.text() then
    return false
  end
  local close_popup = vim.fn.pumvisible() == 1 and '<C-x><C-z>' or ''
  local insert = ("<Cmd>lua require('foretype.suggestion').insert('%s')<CR>"):format(part)
  api.nvim_feedkeys(vim.keycode(close_popup .. '<C-g>u' .. insert .. '<C-g>u'), 'in', false)
  return true
end

return M
