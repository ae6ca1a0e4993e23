-- Draws ghost text.
local api = vim.api
local width = vim.fn.strdisplaywidth
local M = {}

local namespace = api.nvim_create_namespace('foretype')
local drawn_in

api.nvim_set_hl(0, 'ForetypeSuggestion', { link = 'ComplHint', default = true })

-- Virtual text does not follow the buffer's tab stops.
local function expand_tabs(text, column)
  local expanded = ''
  for piece, tab in text:gmatch('([^\t]*)(\t?)') do
    expanded = expanded .. piece
    expanded = expanded .. (' '):rep(width(tab, column + width(expanded)))
  end
  return expanded
end

function M.hide()
  if drawn_in and api.nvim_buf_is_valid(drawn_in) then
    api.nvim_buf_clear_namespace(drawn_in, namespace, 0, -1)
  end
  drawn_in = nil
end

---@param offer foretype.Offer
function M.show(offer)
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
end

return M
