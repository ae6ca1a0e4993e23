-- :Foretype and its subcommands.
local foretype = require('foretype')
local options = require('foretype.options')
local status = require('foretype.status')

local M = {}

local function switch(is_on, filetype)
  foretype.setup(filetype and { filetypes = { [filetype] = is_on } } or { enabled = is_on })
  if filetype and not options.current.enabled then
    return status.say(options.why_off(0))
  end
  status.say(('Suggestions are %s%s.'):format(is_on and 'on' or 'off', filetype and ' for ' .. filetype or ''))
end

local SWITCHES = {
  enable = function(filetype)
    switch(true, filetype)
  end,
  disable = function(filetype)
    switch(false, filetype)
  end,
  toggle = function(filetype)
    if filetype then
      switch(not options.is_on_for(filetype), filetype)
    else
      switch(not options.current.enabled)
    end
  end,
}

local ACTIONS = {
  status = function()
    local now = foretype.status()
    status.say(('%s. %s'):format(status.label(now), now.message))
  end,
  suggest = foretype.suggest,
  cancel = function()
    require('foretype.models').cancel()
  end,
  restart = function()
    require('foretype.server').stop()
    foretype.setup()
  end,
  log = function()
    vim.cmd.split({ vim.lsp.log.get_filename(), magic = { file = false } })
    vim.bo.modifiable = false
  end,
}

-- These take the rest of the line, or nothing.
local WITH_TEXT = {
  model = function(name)
    local models = require('foretype.models')
    if name then
      models.use(name)
    else
      models.pick()
    end
  end,
  snooze = function(minutes)
    local client = require('foretype.server').client_or_explain()
    local command = { command = 'foretype.snooze', arguments = { minutes } }
    return client
      and client.rpc.request('workspace/executeCommand', command, function(problem)
        status.say(problem and problem.message or foretype.status().message)
      end)
  end,
}

local NAMES = vim.tbl_keys(vim.tbl_extend('error', ACTIONS, SWITCHES, WITH_TEXT))
table.sort(NAMES)

function M.run(words)
  local name = words[1] or 'status'
  if ACTIONS[name] and #words <= 1 then
    ACTIONS[name]()
  elseif SWITCHES[name] and #words <= 2 then
    SWITCHES[name](words[2])
  elseif WITH_TEXT[name] then
    WITH_TEXT[name](words[2] and table.concat(words, ' ', 2))
  else
    local text = 'There is no command "%s"; the commands are %s.'
    status.say(text:format(table.concat(words, ' '), table.concat(NAMES, ', ')), vim.log.levels.ERROR)
  end
end

function M.complete(lead, line)
  local name = line:match('(%S+)%s+%S*$')
  if SWITCHES[name] then
    return vim.fn.getcompletion(lead, 'filetype')
  end
  return vim.tbl_filter(function(it)
    return not (ACTIONS[name] or WITH_TEXT[name]) and vim.startswith(it, lead)
  end, NAMES)
end

return M
