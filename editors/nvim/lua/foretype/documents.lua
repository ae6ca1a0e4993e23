-- Keeps the server's copy of each buffer current.
--
-- Buffers are not attached through vim.lsp. In 0.12 it stops sending a buffer's changes, to any
-- server, once the buffer is edited after its last client left (as ours does on a restart). It also
-- gives all unnamed buffers one URI, and would run the user's LspAttach code in every file.
local options = require('foretype.options')
local server = require('foretype.server')

local api = vim.api
local M = {}

local END_OF_LINE = 2 ^ 31 - 1
local ROOT_MARKERS = { { '.git', '.hg', '.jj' }, { 'pyproject.toml', 'package.json', 'go.mod', 'Cargo.toml' } }

---@class foretype.Document
---@field client vim.lsp.Client
---@field uri string
---@field language string
---@field lines integer how many the server has
---@field above? integer unchanged lines before the edits that are not sent yet
---@field below? integer unchanged lines after them

---@type table<integer, foretype.Document>
local documents = {}
local visited = {} -- buffers that the user has been in; a new server gets them all

-- Client:notify() would also flush the debounced changes of the user's other servers.
local function notify(document, method, params)
  if not document.client:is_stopped() then
    document.client.rpc.notify(method, params)
  end
end

function M.uri_of(buf)
  buf = buf == 0 and api.nvim_get_current_buf() or buf
  return api.nvim_buf_get_name(buf) == '' and 'untitled:' .. buf or vim.uri_from_bufnr(buf)
end

local UTF8
do
  local P, R = vim.lpeg.P, vim.lpeg.R
  local more = R('\128\191')
  local three = P('\224') * R('\160\191') + P('\237') * R('\128\159') + R('\225\236', '\238\239') * more
  local four = P('\240') * R('\144\191') + P('\244') * R('\128\143') + R('\241\243') * more
  local character = R('\0\127') + (R('\194\223') + three + four * more) * more
  -- A buffer may hold any bytes, and JSON may not. One for one keeps the columns.
  UTF8 = vim.lpeg.Cs((character + P(1) / '?') ^ 0)
end

local function text_of(buf, first, last)
  local text = UTF8:match(table.concat(api.nvim_buf_get_lines(buf, first, last, true), '\n'))
  -- To the server a stray CR would be a line break.
  return (text:gsub('\r\n', '\n'):gsub('\r$', ''):gsub('\r', ' '))
end

local function send_edits(buf, document)
  if documents[buf] ~= document or not document.above then
    return
  end
  -- Old and new text both take in at least one line, so the last line break is never touched.
  local lines = api.nvim_buf_line_count(buf)
  local spare = math.min(lines, document.lines) - 1
  local above = math.min(document.above, spare)
  local below = math.max(0, math.min(document.below, spare - above))
  local range = {
    start = { line = above, character = 0 },
    ['end'] = { line = document.lines - below - 1, character = END_OF_LINE },
  }
  document.lines, document.above, document.below = lines, nil, nil
  notify(document, 'textDocument/didChange', {
    textDocument = { uri = document.uri, version = api.nvim_buf_get_changedtick(buf) },
    contentChanges = { { range = range, text = text_of(buf, above, lines - below) } },
  })
end

local function close(buf, document)
  if documents[buf] == document then
    documents[buf] = nil
    notify(document, 'textDocument/didClose', { textDocument = { uri = document.uri } })
  end
end

local function watch(buf, document)
  local function edited(above, below)
    if not document.above then
      vim.schedule(function()
        send_edits(buf, document)
      end)
    end
    document.above = math.min(document.above or above, above)
    document.below = math.min(document.below or below, below)
  end
  api.nvim_buf_attach(buf, false, {
    on_lines = function(_, _, _, first, _, new_last)
      edited(first, api.nvim_buf_line_count(buf) - new_last)
      return documents[buf] ~= document
    end,
    on_reload = function()
      edited(0, 0)
    end,
    on_detach = function()
      close(buf, document)
    end,
  })
end

local function add_root(buf, client)
  local name, cwd = api.nvim_buf_get_name(buf), vim.fn.getcwd()
  local root = name ~= '' and (vim.fs.root(buf, ROOT_MARKERS) or vim.fs.relpath(cwd, name) and cwd)
  local folders = client.workspace_folders or {}
  local function is_known(folder)
    return folder.name == root
  end
  if root and not vim.iter(folders):any(is_known) then
    local folder = { uri = vim.uri_from_fname(root), name = root }
    client.workspace_folders = vim.list_extend(folders, { folder })
    client:notify('workspace/didChangeWorkspaceFolders', { event = { added = { folder }, removed = {} } })
  end
end

local function open(buf, client)
  local document = {
    client = client,
    uri = M.uri_of(buf),
    language = vim.bo[buf].filetype,
    lines = api.nvim_buf_line_count(buf),
  }
  documents[buf] = document
  add_root(buf, client)
  watch(buf, document)
  notify(document, 'textDocument/didOpen', {
    textDocument = {
      uri = document.uri,
      languageId = document.language,
      version = api.nvim_buf_get_changedtick(buf),
      text = text_of(buf, 0, -1) .. '\n',
    },
  })
end

--- Open, update or close the server's copy, as the buffer and the options now require.
---@return foretype.Document?
local function sync(buf)
  local client = not options.why_off(buf) and server.client()
  local document = documents[buf]
  if document then
    if document.client == client and document.uri == M.uri_of(buf) and document.language == vim.bo[buf].filetype then
      send_edits(buf, document)
    else
      close(buf, document)
    end
  end
  if client and not documents[buf] then
    open(buf, client)
  end
  return documents[buf]
end

--- Sync the current buffer and all that the user has been in.
function M.sync_all()
  visited[api.nvim_get_current_buf()] = true
  for buf in pairs(visited) do
    if api.nvim_buf_is_loaded(buf) then
      sync(buf)
    else
      visited[buf] = nil
    end
  end
  local document = documents[api.nvim_get_current_buf()]
  if document and not document.client:is_stopped() then
    document.client.rpc.request('foretype/focus', { uri = document.uri }, function() end)
  end
end

--- So that the index has the file at once.
function M.saved(buf)
  local document = documents[buf]
  if document then
    notify(document, 'textDocument/didSave', { textDocument = { uri = document.uri } })
  end
end

--- The cursor as the server names it, with the server's copy made current.
---@return vim.lsp.Client?, lsp.TextDocumentPositionParams?
function M.at_cursor()
  local document = sync(api.nvim_get_current_buf())
  if document then
    local row, col = unpack(api.nvim_win_get_cursor(0))
    local character = vim.str_utfindex(api.nvim_get_current_line(), document.client.offset_encoding, col, false)
    return document.client,
      { textDocument = { uri = document.uri }, position = { line = row - 1, character = character } }
  end
end

return M
