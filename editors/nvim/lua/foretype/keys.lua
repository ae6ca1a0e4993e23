-- Keys are borrowed only while there is something to accept. At all other times the user's own
-- mappings are in place untouched, whatever their kind.
local options = require('foretype.options')

local api = vim.api
local M = {}

local DESCRIPTION = 'Foretype: '
local suggest_key

local function mapping_of(key, mode)
  return vim.fn.maparg(key, mode or 'i', false, true)
end

local function is_ours(key, mode)
  return vim.startswith(mapping_of(key, mode).desc or '', DESCRIPTION)
end

function M.borrower()
  local borrower, borrowed_in = {}, nil
  local shadowed = {} -- a mode, a key, and the buffer's own mapping or false

  function borrower.give_back()
    if borrowed_in and api.nvim_buf_is_valid(borrowed_in) then
      api.nvim_buf_call(borrowed_in, function()
        for _, entry in ipairs(shadowed) do
          local mode, key, mapping = unpack(entry)
          if is_ours(key, mode) then
            vim.keymap.del(mode, key, { buffer = true })
            if mapping then
              vim.fn.mapset(mode, false, mapping)
            end
          end
        end
      end)
    end
    borrowed_in, shadowed = nil, {}
  end

  ---@param bindings table[] each a mode, a key or false, and the name of a public function
  function borrower.borrow(bindings)
    if borrowed_in == api.nvim_get_current_buf() then
      return
    end
    borrower.give_back()
    borrowed_in = api.nvim_get_current_buf()
    for _, binding in ipairs(bindings) do
      local mode, key, action = unpack(binding)
      if key and not is_ours(key, mode) then
        local mapping = mapping_of(key, mode)
        table.insert(shadowed, { mode, key, mapping.buffer == 1 and mapping })
        vim.keymap.set(mode, key, function()
          -- Keys that came in a burst can have ended the offer, with no event to say so.
          if not require('foretype')[action]() then
            borrower.give_back()
            api.nvim_feedkeys(vim.keycode(key), 'im', false)
          end
        end, { buffer = true, nowait = true, desc = DESCRIPTION .. action })
      end
    end
  end

  return borrower
end

--- Map the one key that works with no ghost text, unless the user has a use for it.
function M.map_suggest()
  if suggest_key and is_ours(suggest_key) then
    vim.keymap.del('i', suggest_key)
  end
  suggest_key = options.current.keys.suggest
  if suggest_key and vim.tbl_isempty(mapping_of(suggest_key)) then
    vim.keymap.set('i', suggest_key, require('foretype').suggest, { desc = DESCRIPTION .. 'suggest' })
  end
end

return M
