-- Asks for a suggestion, keeps it true to the buffer, and accepts it.
local documents = require('foretype.documents')
local ghost = require('foretype.ghost')
local keys = require('foretype.keys')
local menus = require('foretype.menus')
local next_edit = require('foretype.next_edit')
local options = require('foretype.options')
local place = require('foretype.place')
local status = require('foretype.status')

local api = vim.api
local M = {}

local INVOKED, AUTOMATIC = 1, 2
local WAITING = 'waiting…'

local borrowed = keys.borrower()
local offer ---@type foretype.Offer?
local choices = {} ---@type foretype.Offer[] those that were shown at its place
local settled ---@type foretype.Place? asked or dismissed here, so not to be asked again
local pending ---@type { client: vim.lsp.Client, id: integer, is_outdated?: boolean }?

-- A macro would record the accepting key and not its text.
local function can_show()
  return api.nvim_get_mode().mode:sub(1, 1) == 'i' and vim.fn.reg_recording() == '' and not menus.has_line()
end

local function cancel()
  if pending and not pending.client:is_stopped() then
    pending.client.rpc.notify('$/cancelRequest', { id = pending.id })
  end
  pending = nil
end

local function number_of(wanted)
  for number, choice in ipairs(choices) do
    if choice == wanted then
      return number
    end
  end
end

local function show(new, note)
  next_edit.clear()
  if not offer then
    borrowed.give_back() -- the one key that ends a wait
  end
  offer = new
  choices = number_of(new) and choices or { new }
  ghost.show(offer, note or #choices > 1 and ('%d/%d'):format(number_of(new), #choices) or nil)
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
  local why = now.reason or now.state == 'ready' and 'There is no suggestion here.' or now.message
  status.say(why)
  ghost.note(can_show() and why or nil)
end

--- Ask about the cursor's place. `on_answer` is called only while the cursor is still there.
---@return boolean was_sent
local function request(method, details, on_answer)
  cancel()
  local here = place.now()
  settled = here
  local client, params = documents.at_cursor()
  if not client then
    return false
  end
  local asked = { client = client }
  local _, id = client.rpc.request(method, vim.tbl_extend('force', params, details), function(_, result)
    if pending ~= asked then
      return
    end
    pending = nil
    if can_show() and vim.deep_equal(here, place.now()) then
      local item = type(result) == 'table' and (result.items or result)[1]
      local replaces = item and item.range['end'].character > item.range.start.character
      on_answer(item and { text = item.insertText, place = here, replaces = replaces }, asked.is_outdated)
    end
  end)
  asked.id, pending = id, id and asked
  return id ~= nil
end

local function ask(trigger)
  local function answered(new, is_outdated)
    if new then
      show(new)
    elseif trigger == INVOKED then
      explain_silence()
    elseif is_outdated then
      M.retry()
    end
  end
  local was_sent = request('textDocument/inlineCompletion', { context = { triggerKind = trigger } }, answered)
  if trigger == INVOKED and was_sent then
    ghost.note(WAITING)
    borrowed.borrow({ { 'i', options.current.keys.dismiss, 'dismiss' } })
  elseif trigger == INVOKED then
    explain_silence()
  end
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
    show(rest, pending and WAITING)
  elseif not settled then -- else a note may be showing
    hide()
    ask(AUTOMATIC)
  end
end

--- Ask again where there was no answer, because the server has changed.
function M.retry()
  if pending then
    pending.is_outdated = true -- an empty answer may be on its way from before the change
  elseif not offer and not ghost.has_note() then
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

--- Go to the next or the previous suggestion here. Past either end, the server is asked for another.
function M.cycle(step)
  local showing = current()
  if not showing then
    return M.invoke()
  end
  show(showing)
  local known = choices[number_of(showing) + step]
  if known then
    cancel()
    return show(known)
  end
  local shown = vim.tbl_map(function(choice)
    return choice.text
  end, choices)
  local was_sent = request('foretype/alternative', { shown = shown }, function(new)
    if new then
      table.insert(choices, step > 0 and #choices + 1 or 1, new)
    end
    show(new or choices[step > 0 and 1 or #choices], not new and #choices == 1 and 'no other suggestion' or nil)
  end)
  show(showing, was_sent and WAITING or nil)
end

function M.dismiss()
  local was_showing = M.text() ~= nil or ghost.has_note()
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
