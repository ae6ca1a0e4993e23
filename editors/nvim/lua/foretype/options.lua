-- The user's options, over the defaults.
local M = {}

-- `foretype setup nvim` writes this module, with the path of its own installation.
local is_installed, installation = pcall(require, 'foretype.installation')

local TYPES = {
  cmd = 'table',
  model = 'string',
  backend = 'string',
  format = 'string',
  device = 'string',
  settings = 'table',
  enabled = 'boolean',
  auto = 'boolean',
  filetypes = 'table',
  keys = 'table',
}

M.current = {
  cmd = is_installed and installation.cmd or { 'foretype', 'serve' },
  settings = {},
  enabled = true,
  auto = true,
  filetypes = { ['*'] = true },
  keys = {
    accept = '<Tab>',
    accept_word = '<M-Right>',
    accept_line = '<M-Down>',
    dismiss = '<C-]>',
    suggest = '<M-\\>',
    next = '<M-]>',
    previous = '<M-[>',
  },
}

local function is_text(value)
  return type(value) == 'string' and value ~= ''
end

local function problem_with(changes)
  if type(changes) ~= 'table' then
    return 'setup() takes a table of options.'
  end
  for name, value in pairs(changes) do
    if not TYPES[name] then
      return ('There is no option %s; see :help foretype-options.'):format(name)
    elseif type(value) ~= TYPES[name] then
      return ('The option %s must be a %s, not a %s.'):format(name, TYPES[name], type(value))
    end
  end
  local cmd = changes.cmd
  if cmd and not (#cmd > 0 and vim.islist(cmd) and vim.iter(cmd):all(is_text)) then
    return "The option cmd must be a list of strings, such as { 'foretype', 'serve' }."
  end
  for action, key in pairs(changes.keys or {}) do
    if M.current.keys[action] == nil then
      return ('There is no option keys.%s; see :help foretype-keys.'):format(action)
    elseif key ~= false and not is_text(key) then
      return ("The option keys.%s must be a key, such as '<C-j>', or false."):format(action)
    end
  end
  for filetype, is_on in pairs(changes.filetypes or {}) do
    if type(filetype) ~= 'string' or type(is_on) ~= 'boolean' then
      return 'The option filetypes must look like { markdown = false }.'
    end
  end
  if not pcall(vim.json.encode, changes.settings or {}) then
    return 'The option settings can hold only strings, numbers, booleans and lists.'
  end
end

--- Apply all of `changes`, or none of them.
---@return string? problem
function M.change(changes)
  local problem = problem_with(changes)
  if not problem then
    M.current = vim.tbl_deep_extend('force', M.current, vim.deepcopy(changes))
  end
  return problem
end

function M.is_on_for(filetype)
  return vim.F.if_nil(M.current.filetypes[filetype], M.current.filetypes['*'])
end

--- Why a buffer gets no suggestions, if it gets none.
---@return string? reason
function M.why_off(buf)
  local buffer = vim.bo[buf]
  if not M.current.enabled then
    return 'Suggestions are off; :Foretype enable turns them on.'
  elseif buffer.buftype ~= '' or buffer.binary or not buffer.modifiable then
    return 'This is a special buffer, so it gets no suggestions.'
  elseif not M.is_on_for(buffer.filetype) then
    return ('Suggestions are off for the filetype "%s".'):format(buffer.filetype)
  elseif vim.api.nvim_buf_get_offset(buf, vim.api.nvim_buf_line_count(buf)) > 16e6 then
    return 'This buffer is too large for suggestions: the limit is 16 MB.'
  end
end

return M
