" Foretype's suggestions as ghost text, over Vim's own LSP channel.
if !has('patch-9.0.1378') || !has('job') || !has('textprop') || exists('g:loaded_foretype')
  finish
endif
vim9script
g:loaded_foretype = true

const INSTALLATION = expand('<sfile>:p:h:h') .. '/installation.json'
# Each action's keys. Ctrl-G stands in for Alt, which not every terminal passes on.
const KEYS = {accept: ['<Tab>'], word: ['<M-Right>'], line: ['<M-Down>'], dismiss: ['<C-]>'],
  next: ['<M-]>', '<F36>', '<C-G>]'], previous: ['<M-[>', '<C-G>['],
  suggest: ['<M-Bslash>', '<F35>', '<C-G><Bslash>']}
const PARTS = {accept: '\_.*', word: '^[ \t\n]*\%(\k\+\|\%(\k\@![^ \t\n]\)*\)', line: '^[ \t\n]*[^\n]*'}
const [TICK_MS, SILENT_TICKS, STARTING_TICKS] = [3000, 5, 20]

var server: job
var has_started = false
var pulse = 0 # the timer
var patience = 0 # ticks that the server may still miss
var is_due = true # to be started
var pause = 1 # seconds from the server's next exit to its next start
var status: dict<any> = {state: 'loading', message: 'Starting.'}
var roots: list<string>
var documents: dict<dict<any>> # what the server has, by buffer
var place: list<any> # where the offer or the request belongs
var request = 0
var offer: dict<any> # the text before and after the cursor, the suggestions, and the one chosen
var borrowed: list<list<any>> # each a key, and the buffer's own mapping
var drawn_in = 0
var note = 0

def Say(text: string)
  popup_close(note)
  note = popup_create('Foretype: ' .. text, {line: 'cursor+1', col: 'cursor'})
enddef

def Unsay(text: string)
  if getbufline(winbufnr(note), 1) == ['Foretype: ' .. text]
    popup_close(note)
  endif
  if range(1, 9)->mapnew((_, it) => screenstring(&lines - &cmdheight + 1, it))->join('') == 'Foretype:'
    echo ''
  endif
enddef

def Send(method: string, params: dict<any>, options = {}): number
  return job_status(server) != 'run' || ch_status(server) != 'open' ? 0
    : ch_sendexpr(server, {method: method, params: params}, options)->get('id', 0)
enddef

def IsReady(): bool
  return has_key(status, 'info') # also in the state 'error', if only a setting is bad
enddef

def SetStatus(new: dict<any>)
  const [was_ready, old] = [IsReady(), status]
  status = new
  if old.state != 'ready' && new.message != old.message
    Unsay(old.message)
  endif
  if IsReady() && !was_ready && empty(offer)
    place = []
    Follow()
  endif
  if new.state == 'error' && new.message != old.message
    echohl WarningMsg | echomsg 'Foretype: ' .. new.message | echohl None
    if mode() == 'i' # where the mode's name covers a message
      Say(new.message)
    endif
  endif
enddef

def Stopped(since: number)
  timer_stop(pulse)
  if empty(offer)
    Drop()
  endif
  pause = has_started && localtime() - since > 60 ? 1 : pause
  [documents, roots, request] = [{}, [], 0]
  timer_start(pause * 1000, (_) => Start())
  pause = min([60, 2 * pause])
  SetStatus({state: 'error', message: 'The server stopped; run `foretype doctor`.'})
enddef

def Heard()
  [has_started, patience] = [true, SILENT_TICKS]
enddef

# Kills a server that no longer answers. Ticks are counted, and each sets the next,
# so that neither a machine's sleep nor a busy editor is silence.
def Tick(timer: number)
  timer_stop(timer)
  patience -= 1
  if patience < 0
    job_stop(server, 'kill')
    return
  endif
  pulse = timer_start(TICK_MS, Tick)
  if has_started
    Send('foretype/usage', {}, {callback: (_, _) => Heard()})
  endif
enddef

def Start()
  [is_due, has_started, patience] = [false, false, STARTING_TICKS]
  pulse = timer_start(TICK_MS, Tick)
  const since = localtime()
  try
    const command = get(g:, 'foretype_command', []) ?? json_decode(join(readfile(INSTALLATION))).command
    server = job_start(command, {in_mode: 'lsp', out_mode: 'lsp', err_io: 'null', noblock: true,
      cwd: $HOME, exit_cb: (_, _) => Stopped(since), out_cb: (_, message) => {
        if get(message, 'method', '') == 'foretype/status'
          SetStatus(message.params)
        endif
      }})
  catch
    server = null_job
  endtry
  if job_status(server) == 'fail'
    Stopped(since)
  endif
  const capabilities = {general: {positionEncodings: ['utf-32']},
    textDocument: {inlineCompletion: {}}, experimental: {fileStatus: true}}
  Send('initialize', {processId: null, rootUri: null, clientInfo: {name: 'Vim'}, capabilities: capabilities},
    {callback: (_, _) => {
      Heard()
      Send('initialized', {})
    }})
enddef

def IsOrdinary(): bool
  return !!get(b:, 'foretype_enabled', get(g:, 'foretype_enabled', true)) && &buftype == ''
    && &modifiable && !&binary && &key == '' && @% != '' && @% !~ '^\a\a\+://'
    && line2byte(line('$') + 1) < 1000000
enddef

def Uri(path: string): string
  const slashed = (has('win32') ? tr(path, '\', '/') : path)->substitute('^/', '', '')
  return 'file:///' .. substitute(slashed, '[%#? [:cntrl:]]', (it) => printf('%%%02X', char2nr(it[0])), 'g')
enddef

# To the server a stray CR would be a line break, and so would a NUL as Vim keeps it.
def Text(lines: list<string>): string
  return (match(lines, "[\r\n]") < 0 ? lines : mapnew(lines, (_, it) => tr(it, "\r\n", '  ')))->join("\n")
enddef

def Tell(method: string, buffer: string)
  if has_key(documents, buffer)
    Send('textDocument/' .. method, {textDocument: {uri: documents[buffer].uri}})
    if method == 'didClose'
      remove(documents, buffer)
    endif
  endif
enddef

# Makes the server's copy current, and returns the cursor as a request names it.
def Sync(): dict<any>
  const [buffer, uri, row] = [string(bufnr()), Uri(expand('%:p')), line('.') - 1]
  var [old, lines] = [get(documents, buffer, {}), getline(1, '$')]
  const ending = &endofline ? "\n" : ''
  if get(old, 'uri', '') != uri || old.language != &filetype
    Tell('didClose', buffer)
    var root = expand('%:p:h')
    while getftype(root .. '/.git') == '' && root != fnamemodify(root, ':h')
      root = fnamemodify(root, ':h')
    endwhile
    if getftype(root .. '/.git') != '' && index(roots, root) < 0
      add(roots, root)
      Send('workspace/didChangeWorkspaceFolders', {event: {added: [{uri: Uri(root), name: root}], removed: []}})
    endif
    Send('textDocument/didOpen', {textDocument: {uri: uri, languageId: &filetype, version: 0, text: Text(lines) .. ending}})
  elseif old.lines != lines
    const range = {start: {line: row, character: 0}, end: {line: row, character: 9999999}}
    const is_one_line = slice(old.lines, 0, row) + [lines[row]] + old.lines[row + 1 :] == lines
      && len(old.lines) == len(lines)
    Send('textDocument/didChange', {textDocument: {uri: uri, version: b:changedtick},
      contentChanges: [is_one_line ? {range: range, text: Text([lines[row]])} : {text: Text(lines) .. ending}]})
  endif
  documents[buffer] = {uri: uri, language: &filetype, lines: lines}
  return {textDocument: {uri: uri}, position: {line: row, character: strchars(Halves()[0])}}
enddef

def Halves(): list<string>
  return [strpart(getline('.'), 0, col('.') - 1), strpart(getline('.'), col('.') - 1)]
enddef

def Around(): list<string>
  const [before, after] = Halves()
  return [Text(getline(1, line('.') - 1) + [before]), Text([after] + getline(line('.') + 1, '$'))]
enddef

def Here(): list<any>
  return [win_getid(), bufnr(), line('.'), col('.'), b:changedtick, CanShow()]
enddef

# A macro would record the accepting key and not its text.
def CanShow(): bool
  return mode() == 'i' && !pumvisible() && !&paste && reg_recording() == '' && IsOrdinary()
enddef

def Unmap(scope: string, key: string)
  try
    execute 'iunmap' scope key
  catch /E31:/
  endtry
enddef

# Vim also maps the letter that shares its code with an Alt key, such as Ü with Alt+\.
def Map(scope: string, key: string, action: string)
  execute $'inoremap <nowait> {scope} {key} <ScriptCmd>Act("{action}", "{substitute(key, "<", "<lt>", "g")}")<CR>'
  const letter = get({'<M-Bslash>': 220, '<M-]>': 221, '<M-[>': 219}, key, 0)
  if letter > 0
    Unmap(scope, nr2char(letter))
  endif
enddef

def Keys(action: string): list<string>
  return get(g:, 'foretype_keys', {})->get(action, KEYS[action])
enddef

def Erase(buffer = drawn_in)
  if bufloaded(buffer) && buffer > 0
    prop_remove({type: 'foretype', bufnr: buffer, all: true})
  endif
enddef

# Keys are borrowed only while a suggestion shows or is awaited, so at other times the user's own are untouched.
def Drop()
  Erase()
  popup_close(note)
  if request > 0
    Send('$/cancelRequest', {id: request})
  endif
  for [key, own] in bufnr() == drawn_in ? borrowed : []
    Unmap('<buffer>', key)
    if get(own, 'buffer', 0) == 1
      mapset('i', false, own)
    endif
  endfor
  [offer, borrowed, request, drawn_in] = [{}, [], 0, 0]
enddef

def Borrow(actions: list<string>)
  drawn_in = bufnr()
  for action in actions
    for key in Keys(action)
      add(borrowed, [key, maparg(key, 'i', false, true)])
      Map('<buffer>', key, action)
    endfor
  endfor
enddef

def Show(texts: list<string>, choice: number)
  Drop()
  offer = {around: Around(), texts: texts, choice: choice}
  var lines = split(texts[choice], "\n", true)
  const room = max([1, winheight(0) - (&wrap ? virtcol('$') / winwidth(0) : 0)])
  if len(lines) > room
    lines = slice(lines, 0, room - 1) + [$'{lines[room - 1]} [+{len(lines) - room} more]']
  endif
  for [index, line] in items(lines)
    const text = substitute(line, "\t", repeat(' ', &tabstop), 'g')
    if index > 0
      prop_add(line('.'), 0, {type: 'foretype', text: text ?? ' ', text_align: 'below'})
    elseif text != ''
      prop_add(line('.'), col('.'), {type: 'foretype', text: text})
    endif
  endfor
  Borrow(keys(KEYS)->filter((_, it) => it != 'suggest'))
enddef

def Ask(by_hand: bool, shown: list<string> = [])
  if !IsReady()
    if by_hand
      Say(status.message)
    endif
    return
  endif
  const params = extend(Sync(), empty(shown) ? {context: {triggerKind: by_hand ? 1 : 2}} : {shown: shown})
  request = Send(empty(shown) ? 'textDocument/inlineCompletion' : 'foretype/alternative', params,
    {callback: (_, reply) => Answered(reply, by_hand, shown)})
  if by_hand
    Borrow(empty(borrowed) ? ['dismiss'] : [])
    Say('Waiting for the model...')
  endif
enddef

def Answered(reply: dict<any>, by_hand: bool, shown: list<string>)
  if reply.id != request || place != Here()
    return
  endif
  request = 0
  if !empty(get(reply, 'result', []))
    Show(shown + [reply.result[0].insertText], len(shown))
  elseif !empty(shown)
    Show(shown, 0)
    Say('There is no other suggestion.')
  elseif by_hand
    Drop()
    Say(get(status, 'reason', status.state == 'ready' ? 'There is no suggestion here.' : status.message))
  endif
enddef

# After an edit or a move: shortens a suggestion whose start was typed, or else asks anew.
def Follow()
  if place == Here()
    return
  endif
  place = Here()
  if !empty(offer) && CanShow()
    const [before, after] = Around()
    const whole = offer.around[0] .. offer.texts[offer.choice]
    if after == offer.around[1] && len(before) >= len(offer.around[0]) && len(before) < len(whole)
        && strpart(whole, 0, len(before)) == before
      Show([strpart(whole, len(before))], 0)
      return
    endif
  endif
  Drop()
  if CanShow() && is_due
    Start()
  elseif CanShow() && get(g:, 'foretype_auto', true)
    Ask(false)
  endif
enddef

def Act(action: string, key: string)
  Follow() # keys that came in a burst can have ended the offer, with no event to say so
  if action == 'suggest'
    if CanShow()
      Ask(true)
    else
      Say('There are no suggestions in this buffer or state.')
    endif
  elseif action == 'dismiss' && !empty(borrowed)
    Drop()
  elseif empty(offer)
    if maparg(key, 'i') =~ '>Act("' # left behind, and would come here again
      Unmap('<buffer>', key)
    endif
    feedkeys(eval('"' .. escape(key, '"\<') .. '"'), 'im')
  elseif action == 'next' && offer.choice + 1 == len(offer.texts)
    Ask(true, offer.texts)
  elseif action == 'next' || action == 'previous'
    Show(offer.texts, (offer.choice + len(offer.texts) + (action == 'next' ? 1 : -1)) % len(offer.texts))
  else
    Erase()
    &g:undolevels = &g:undolevels # starts an undo step
    const [before, after] = Halves()
    var lines = split(before .. matchstr(offer.texts[offer.choice], PARTS[action]), "\n", true)
    const [row, column] = [line('.') + len(lines) - 1, len(lines[-1]) + 1]
    lines[-1] ..= after
    setline('.', lines[0])
    append('.', lines[1 :])
    cursor(row, column)
    Follow()
  endif
enddef

# Many terminals send Alt as Escape, which only a short 'ttimeoutlen' tells from that key.
def ReadAlt(is_on: bool)
  if !has('gui_running') && &ttimeout && &ttimeoutlen >= 0 && &ttimeoutlen <= 100
    execute is_on ? "set <F35>=\e\\" : 'set <F35>='
    execute is_on ? "set <F36>=\e]" : 'set <F36>='
  endif
enddef

def Rested()
  if is_due && IsOrdinary()
    Start()
  elseif IsReady() && IsOrdinary()
    Send('foretype/cursor', Sync())
  endif
enddef

def g:ForetypeStatus(): dict<any>
  return deepcopy(status)
enddef

highlight default link ForetypeSuggestion Comment
prop_type_add('foretype', {highlight: 'ForetypeSuggestion'})
command ForetypeStatus echo 'Foretype: ' .. status.message
command -nargs=1 ForetypeSnooze Send('workspace/executeCommand',
  \ {command: 'foretype.snooze', arguments: [str2nr(<q-args>)]}, {callback: (_, _) => 0})
for key in Keys('suggest')->copy()->filter((_, it) => maparg(it, 'i') == '')
  Map('', key, 'suggest')
endfor
augroup foretype
  autocmd!
  autocmd TextChangedI,TextChangedP,CursorMovedI,CompleteChanged * Follow()
  autocmd ModeChanged i*:*,*:i Follow()
  autocmd ModeChanged i*:*,*:i ReadAlt(mode() == 'i')
  autocmd BufLeave,WinLeave * Drop()
  autocmd TextChanged * Erase(bufnr()) # undo brings a line's properties back
  autocmd BufEnter,CursorHold * Rested()
  autocmd BufWritePost * Tell('didSave', expand('<abuf>'))
  autocmd BufUnload * Tell('didClose', expand('<abuf>'))
augroup END
