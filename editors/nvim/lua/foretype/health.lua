-- :checkhealth foretype
local M = {}

function M.check()
  local health = vim.health
  health.start('Foretype')
  if vim.fn.has('nvim-0.12') == 0 then
    return health.error('Neovim 0.12 or later is needed.')
  end
  local options = require('foretype.options').current
  local status = require('foretype.status')
  if not require('foretype').is_set_up then
    health.warn('The plugin is not set up.', "Call require('foretype').setup() in init.lua.")
  end

  local missing = require('foretype.server').why_missing()
  if missing then
    return health.error(missing)
  end
  health.ok('Found ' .. vim.fn.exepath(options.cmd[1]))

  local now = status.of_server()
  local text = ('Server: %s. %s'):format(status.label(now), now.message)
  if not options.enabled then
    health.warn('Suggestions are off.', ':Foretype enable turns them on.')
  elseif now.state == 'error' then
    health.error(text, { 'Run `foretype doctor` in a terminal.', 'Read :Foretype log.' })
  elseif now.info then
    health.ok(text)
  else
    health.info(text)
  end
  for name, value in vim.spairs(now.info or {}) do
    if type(value) == 'string' or type(value) == 'number' then
      health.info(('%s: %s'):format(name, value))
    end
  end
  for filetype, is_on in vim.spairs(options.filetypes) do
    if not is_on then
      health.info('Off for the filetype ' .. filetype)
    end
  end
end

return M
