-- The cursor with the text around it, and what is left of a suggestion that was made at another.
local api = vim.api
local M = {}

---@class foretype.Place
---@field buf integer
---@field tick integer
---@field row integer
---@field below integer lines after the cursor's
---@field before string the line up to the cursor
---@field after string the rest of the line

---@return foretype.Place
function M.now()
  local row, col = unpack(api.nvim_win_get_cursor(0))
  local line = api.nvim_get_current_line()
  return {
    buf = api.nvim_get_current_buf(),
    tick = api.nvim_buf_get_changedtick(0),
    row = row,
    below = api.nvim_buf_line_count(0) - row,
    before = line:sub(1, col),
    after = line:sub(col + 1),
  }
end

--- Whether `text` has each character of `closers`, in order.
function M.holds(text, closers)
  local at = 0
  for closer in closers:gmatch('.') do
    at = at and text:find(closer, at + 1, true)
  end
  return at ~= nil
end

---@class foretype.Offer
---@field text string
---@field place foretype.Place
---@field replaces boolean it writes over the closers that end the line

--- The offer that, accepted `now`, gives the same lines as `offer` would have given.
--- That follows typing, partial accepts and closers that an auto-pair plugin adds.
---@param offer foretype.Offer
---@return foretype.Offer? rest nil if there is none, or the user went another way
function M.rest_of(offer, now)
  local old = offer.place
  if vim.deep_equal(old, now) then
    return offer
  elseif now.buf ~= old.buf or now.row < old.row or now.below ~= old.below then
    return nil
  end
  local lines = api.nvim_buf_get_lines(now.buf, old.row - 1, now.row - 1, true)
  table.insert(lines, now.before)
  local kept = offer.replaces and '' or now.after
  local before = table.concat(lines, '\n')
  local whole = old.before .. offer.text .. (offer.replaces and '' or old.after)
  local rest = whole:sub(#before + 1, #whole - #kept)
  local has_advanced = #before > #old.before or (before == old.before and now.after ~= old.after)
  local fits
  if offer.replaces then
    fits = not now.after:find('[^%)%]}"\'`]') and M.holds(rest, now.after) and rest ~= now.after
  else
    fits = vim.endswith(now.after, old.after) and vim.endswith(whole, now.after) and rest ~= ''
  end
  if has_advanced and fits and vim.startswith(whole, before) then
    return { text = rest, place = now, replaces = offer.replaces }
  end
end

return M
