-- Chooses a model. The server lists them, loads the choice and saves it.
local options = require('foretype.options')
local server = require('foretype.server')
local status = require('foretype.status')

local M = {}

local loading ---@type { client: vim.lsp.Client, id: integer }?

local function request(method, params, on_result)
  local client = server.client_or_explain()
  if not client then
    return
  end
  local _, id = client.rpc.request(method, params, function(problem, result)
    if problem then
      status.say_error(problem.message)
    end
    on_result(not problem and result)
  end)
  return id and { client = client, id = id }
end

local function stop()
  local was = loading
  loading = nil
  return was and not was.client:is_stopped() and was.client.rpc.notify('$/cancelRequest', { id = was.id })
end

function M.cancel()
  status.say(stop() and 'Going back to the model before.' or 'No model is being chosen.')
end

function M.use(name)
  stop()
  status.show_next_loading()
  local mine
  mine = request('foretype/useModel', { name = name }, function(result)
    loading = loading ~= mine and loading or nil
    if result then
      local unless = options.current.model and ' The model in your setup() returns when the server next starts.'
      status.say(('Using %s.%s'):format(name, result.isOverridden and unless or ''))
    end
  end)
  loading = mine
  if mine then
    status.say(('Loading %s; :Foretype cancel stops that.'):format(name))
  end
end

function M.pick()
  request('foretype/models', vim.empty_dict(), function(result)
    local function label(model)
      return ('%s %s (%s)'):format(model.isCurrent and '*' or ' ', model.name, model.detail)
    end
    if result then
      vim.ui.select(result.models, { prompt = 'Foretype model', format_item = label }, function(model)
        return model and M.use(model.name)
      end)
    end
  end)
end

return M
