-- Keys are borrowed only while there is something to accept. At all other times the user's own
-- mappings are in place untouched, whatever their kind.
local options = require('foretype.options')

local api = vim.api
local M = {}

local DESCRIPTION = 'Foretype: '
local mapped = {}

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
      if key and not (is_ours(key, mode) and mapping_of(key, mode).buffer == 1) then
        local mapping = mapping_of(key, mode)
        table.insert(shadowed, { mode, key, mapping.buffer == 1 and mapping })
        vim.keymap.set(mode, key, function()
          -- Keys that came in a burst can have ended the offer, with no event to say so.
          if not require('foretype')[action]() then
            -- A plugin that has mapped the key since calls us as its fallback, and must not get it back.
            local flags = is_ours(key, mode) and 'im' or 'in'
            borrower.give_back()
            api.nvim_feedkeys(vim.keycode(key), flags, false)
          end
        end, { buffer = true, nowait = true, desc = DESCRIPTION .. action })
      end
    end
  end

  return borrower
end

--- Map the keys that work with no ghost text, unless the user has a use for them.
function M.map_free_keys()
  local own, foretype = options.current.keys, require('foretype')
  local function map(key, does, name)
    if key and vim.tbl_isempty(mapping_of(key)) then
      vim.keymap.set('i', key, does, { desc = DESCRIPTION .. name })
      table.insert(mapped, key)
    end
  end
  for _, key in ipairs(mapped) do
    if is_ours(key) then
      vim.keymap.del('i', key)
    end
  end
  mapped = {}
  for _, action in ipairs({ 'suggest', 'next', 'previous' }) do
    map(own[action], foretype[action], action)
  end
  -- To Neovim, an Alt key with no mapping is Escape and then that key.
  map(own.accept_word == '<M-Right>' and own.accept_word, '<C-Right>', 'move')
  map(own.accept_line == '<M-Down>' and own.accept_line, '<Down>', 'move')
end

return M
