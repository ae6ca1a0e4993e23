-- Whether a completion menu has the keys: Neovim's own, or that of blink.cmp or nvim-cmp.
local M = {}

local is_plugins_open, follows_cmp = false, false
local on_change = function() end

local function becomes(is_open)
  return function()
    is_plugins_open = is_open
    vim.schedule(on_change) -- they may tell us from an expression mapping
  end
end

-- nvim-cmp is often loaded only as Insert mode starts.
local function follow_cmp()
  local cmp = not follows_cmp and package.loaded.cmp
  if type(cmp) == 'table' and cmp.event then
    follows_cmp = true
    cmp.event:on('menu_opened', becomes(true))
    cmp.event:on('menu_closed', becomes(false))
  end
end

function M.listen(group, callback)
  on_change = callback
  for pattern, is_open in pairs({ BlinkCmpMenuOpen = true, BlinkCmpMenuClose = false }) do
    vim.api.nvim_create_autocmd('User', { group = group, pattern = pattern, callback = becomes(is_open) })
  end
  vim.api.nvim_create_autocmd('ModeChanged', { group = group, pattern = 'i*:n', callback = becomes(false) })
end

function M.is_open()
  follow_cmp()
  return is_plugins_open or vim.fn.pumvisible() == 1
end

--- A plugin may map Tab to its menu at any time. Neovim's own takes the line once an item is selected.
function M.has_line()
  return M.is_open() and (is_plugins_open or vim.fn.complete_info({ 'selected' }).selected >= 0)
end

return M
