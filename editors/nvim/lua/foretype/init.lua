-- The public functions; see :help foretype.
local M = { is_set_up = false }

local next_edit = require('foretype.next_edit')
local options = require('foretype.options')
local status = require('foretype.status')
local suggestion = require('foretype.suggestion')

--- Start, or change options. Those that are left out keep their values.
function M.setup(changes)
  local problem = vim.fn.has('nvim-0.12') == 0 and 'Neovim 0.12 or later is needed.' or options.change(changes or {})
  -- Also after a mistake: the defaults must not stand in for options that the user meant to give.
  M.is_set_up = true
  if problem then
    return status.say(problem, vim.log.levels.ERROR)
  end
  vim.cmd.runtime('plugin/foretype.lua') -- not yet run if we joined the runtime path late
  suggestion.clear()
  next_edit.clear()
  require('foretype.server').follow_options()
  require('foretype.keys').map_free_keys()
  require('foretype.events').listen()
  require('foretype.events').refresh()
  vim.cmd('redrawstatus!')
end

function M.accept()
  return suggestion.accept('all')
end

function M.accept_word()
  return suggestion.accept('word')
end

function M.accept_line()
  return suggestion.accept('line')
end

function M.dismiss()
  next_edit.ask_soon() -- ghost text may have stood in its way
  return suggestion.dismiss()
end

M.accept_edit = next_edit.accept
M.dismiss_edit = next_edit.dismiss
M.suggestion = suggestion.text
M.status = status.of_buffer

function M.suggest()
  if vim.api.nvim_get_mode().mode == 'n' and not options.why_off(0) then
    vim.api.nvim_feedkeys(vim.keycode("a<Cmd>lua require('foretype').suggest()<CR>"), 'in', false)
  else
    suggestion.invoke()
  end
end

function M.next()
  suggestion.cycle(1)
end

function M.previous()
  suggestion.cycle(-1)
end

function M.statusline()
  return 'Foretype ' .. status.label(M.status())
end

return M
