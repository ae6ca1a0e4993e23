-- Draws ghost text.
local api = vim.api
local width = vim.fn.strdisplaywidth
local M = {}

local namespace = api.nvim_create_namespace('foretype')
local notes = api.nvim_create_namespace('foretype.note')
local drawn_in, noted_in

api.nvim_set_hl(0, 'ForetypeSuggestion', { link = 'ComplHint', default = true })
api.nvim_set_hl(0, 'ForetypeNote', { link = 'DiagnosticHint', default = true })

-- Virtual text does not follow the buffer's tab stops.
local function expand_tabs(text, column)
  local expanded = ''
  for piece, tab in text:gmatch('([^\t]*)(\t?)') do
    expanded = expanded .. piece
    expanded = expanded .. (' '):rep(width(tab, column + width(expanded)))
  end
  return expanded
end

--- A remark at the end of the cursor's line, where Insert mode does not hide it; nil for none.
function M.note(text)
  if noted_in and api.nvim_buf_is_valid(noted_in) then
    api.nvim_buf_clear_namespace(noted_in, notes, 0, -1)
  end
  noted_in = text and api.nvim_get_current_buf()
  if text then
    local row = api.nvim_win_get_cursor(0)[1] - 1
    api.nvim_buf_set_extmark(0, notes, row, 0, { virt_text = { { ' ' .. text, 'ForetypeNote' } } })
  end
end

function M.has_note()
  return noted_in ~= nil
end

-- How many of an offer's later lines fall below the window's last row.
local function count_unseen(later, first_width)
  local columns = vim.fn.winwidth(0) - vim.fn.getwininfo(api.nvim_get_current_win())[1].textoff
  local used = vim.fn.wincol() - 1 - (vim.fn.winwidth(0) - columns) + first_width
  local wrapped = vim.wo.wrap and math.floor(used / math.max(columns, 1)) or 0
  return math.min(later, later + wrapped + vim.fn.winline() - vim.fn.winheight(0))
end

function M.hide()
  M.note(nil)
  if drawn_in and api.nvim_buf_is_valid(drawn_in) then
    api.nvim_buf_clear_namespace(drawn_in, namespace, 0, -1)
  end
  drawn_in = nil
end

---@param offer foretype.Offer
---@param note string?
function M.show(offer, note)
  M.hide()
  local place, text = offer.place, offer.text
  local lines, column = {}, width(place.before)
  for line in vim.gsplit(text, '\n', { plain = true }) do
    table.insert(lines, { { expand_tabs(line, #lines == 0 and column or 0), 'ForetypeSuggestion' } })
  end
  local first = table.remove(lines, 1)
  -- Accepting several lines carries the rest of this one down, so show it there.
  local moves_rest = #lines > 0 and place.after ~= '' and not offer.replaces
  if moves_rest then
    local last = lines[#lines]
    table.insert(first, { (' '):rep(width(place.after, column) - width(first[1][1])) })
    table.insert(last, { expand_tabs(place.after, width(last[1][1])) })
  end
  drawn_in = place.buf
  api.nvim_buf_set_extmark(place.buf, namespace, place.row - 1, #place.before, {
    virt_text = first,
    virt_text_pos = (moves_rest or offer.replaces and place.after ~= '') and 'overlay' or 'inline',
    virt_lines = lines,
    virt_lines_overflow = 'scroll',
    hl_mode = 'combine',
  })
  local unseen = count_unseen(#lines, width(first[1][1]) + width(place.after))
  local more = unseen > 0 and ('+%d more line%s'):format(unseen, unseen == 1 and '' or 's') or nil
  M.note(note and more and note .. ', ' .. more or note or more)
end

return M
