-- The shared store's half in Redis. ARGV[1] names the function, and for all but greet ARGV[2] is the epoch.
-- A record is "REVISION VALUE" under fleet:r:KEY.
-- Outcomes are published, not returned, so that each instance hears of its own in order with everyone's changes.

local state, prefix = 'fleet:store', 'fleet:r:'

local function microseconds()
  local time = redis.call('TIME')
  return time[1] * 1000000 + time[2]
end

local function digits(number) return string.format('%.0f', number) end

local function revision_of(key)
  return string.match(redis.call('GETRANGE', prefix .. key, 0, 20), '^%d+') or '0'
end

local function write(key, revision, value, ttl)
  redis.call('SET', prefix .. key, revision .. ' ' .. value)
  if ttl ~= '0' then redis.call('PEXPIRE', prefix .. key, ttl) end
  return #key .. ':' .. key .. #revision .. ':' .. revision .. #value .. ':' .. value .. #ttl .. ':' .. ttl
end

local function publish(channel, sender, changes)
  redis.call('PUBLISH', channel, #sender .. ':' .. sender .. table.concat(changes))
end

local functions = {}

local function milliseconds_since(field) return (microseconds() - (redis.call('HGET', state, field) or 0)) / 1000 end

local function number_in(field) return tonumber(redis.call('HGET', state, field) or 0) end
local function raise(field, number) redis.call('HSET', state, field, digits(math.max(number_in(field), number))) end

-- At its maxmemory Redis refuses a script's first write if that needs memory, and none that follow. What is under way
-- must be written all the same: it is the instances that refuse new work.
local function write_even_if_full() redis.call('DEL', 'fleet:nothing') end

-- A Redis that has restarted, been emptied or evicted keys begins a new epoch. `since` and `through` are the span of
-- revisions of which its data has missed none. Answers nothing if there is no store, and none may be made.
function functions.greet(run_id, format, evicted, may_create)
  if may_create == '0' and redis.call('EXISTS', state) == 0 then return {} end
  if redis.call('HGET', state, 'epoch') == 'restoring' then
    return redis.error_reply('a restore into it has not finished: wait for that, or run --restore again')
  end
  write_even_if_full()
  redis.call('HSETNX', state, 'since', number_in('revision') > 0 and '0' or digits(microseconds()))
  if redis.call('HGET', state, 'run_id') ~= run_id then
    redis.call('HSET', state, 'run_id', run_id, 'epoch', digits(microseconds()))
    raise('through', number_in('revision'))
  elseif evicted ~= (redis.call('HGET', state, 'evicted') or evicted) then
    redis.call('HSET', state, 'epoch', digits(microseconds()), 'since', digits(microseconds()), 'through', '0')
  end
  redis.call('HSET', state, 'evicted', evicted)
  redis.call('HSETNX', state, 'format', format)
  if redis.call('HSETNX', 'fleet:h:state', 'born', digits(microseconds())) == 1 then
    redis.call('HSET', 'fleet:h:state', 'head', redis.call('HGET', 'fleet:h:state', 'born'), 'bytes', 0)
  end
  local known = redis.call('HMGET', state, 'format', 'epoch', 'since', 'revision')
  return {known[1], known[2], milliseconds_since('epoch'), milliseconds_since('restored'), known[3], known[4] or '0'}
end

-- `since` and `through` come from an instance that has just put back its whole copy.
function functions.scan(_, cursor, since, through)
  if since then
    write_even_if_full()
    redis.call('HSET', state, 'restored', digits(microseconds()), 'since', digits(math.min(number_in('since'), since)))
    raise('through', through)
    raise('revision', through) -- This server's clock may be behind the last one's.
  end
  local page = redis.call('SCAN', cursor, 'MATCH', prefix .. '*', 'COUNT', 500)
  local found = {page[1]}
  for _, key in ipairs(page[2]) do
    found[#found + 1] = {string.sub(key, #prefix + 1), redis.call('GET', key), redis.call('PTTL', key)}
  end
  return found
end

function functions.restore(_, channel)
  write_even_if_full()
  redis.call('HSET', state, 'restored', digits(microseconds()))
  local since, through, changes = number_in('since'), number_in('through'), {}
  for i = 4, #ARGV, 4 do
    local ours, theirs = tonumber(revision_of(ARGV[i])), tonumber(ARGV[i + 1])
    local has_gone = ours == 0 and since <= theirs and theirs <= through
    if ours < theirs and not has_gone then
      changes[#changes + 1] = write(ARGV[i], ARGV[i + 1], ARGV[i + 2], ARGV[i + 3])
    end
  end
  publish(channel, '', changes)
end

-- The history: a stream of entries by their number, and one sorted set of links, each "TAG NUMBER".
-- The stream is only ever cut at its start, since Redis frees nothing in the middle of one. So an entry that outlasts
-- its neighbours, because its app has kept within its share, moves to a stream of that app's own.
local entries, links, history, shares = 'fleet:h:entries', 'fleet:h:marks', 'fleet:h:state', 'fleet:h:shares'

local function spared(app) return 'fleet:h:spared:' .. app end
local function link_of(tag, seq) return tag .. ' ' .. string.rep('0', 16 - #seq) .. seq end
local function seq_of(link) return string.sub(link, -16) end
local function under(tag) return redis.call('ZRANGEBYLEX', links, '(' .. tag .. ' ', '(' .. tag .. '!') end
local function cost_of(text, made) return 128 + #text + 3 * #made end

local function each_link(list) return string.gmatch(list, '[^,]+') end

-- An entry that was stored before there were shares has no app, and does not say what it removed.
local function fields_of(row)
  local f = row[2]
  return {seq = string.sub(row[1], 1, -3), subject = f[2], part = f[4], event_of = f[6], made = f[8], text = f[10],
          app = f[12] or '', removed = f[14] or ''}
end

local function add_to(stream, entry)
  redis.call('XADD', stream, entry.seq, 's', entry.subject, 'p', entry.part, 'e', entry.event_of, 'm', entry.made,
             't', entry.text, 'a', entry.app, 'r', entry.removed)
end

local function count(entry, sign)
  local bytes = sign * cost_of(entry.text, entry.made)
  redis.call('HINCRBY', history, 'bytes', bytes)
  if entry.app ~= '' then redis.call('HINCRBY', shares, entry.app, bytes) end
end

local function entry_at(app, link)
  local seq = seq_of(link)
  local row = redis.call('XRANGE', entries, seq, seq)[1] or redis.call('XRANGE', spared(app), seq, seq)[1]
  return row and fields_of(row)
end

local function oldest_in(stream)
  local row = redis.call('XRANGE', stream, '-', '+', 'COUNT', 1)[1]
  return row and fields_of(row)
end

local function all_streams()
  local streams = {}
  for _, app in ipairs(redis.call('HKEYS', shares)) do streams[#streams + 1] = spared(app) end
  streams[#streams + 1] = entries
  return streams
end

local function append(channel, app, text, event_tag, subject, part, unless, untag, tags, max_parts)
  local seq = digits(math.max(microseconds(), (redis.call('HGET', history, 'head') or 0) + 1))
  local parts = subject ~= '' and under(subject) or {}
  if #parts >= tonumber(max_parts) and tags == '' then return end
  for _, link in ipairs(parts) do
    local known = entry_at(app, link)
    if known and (known.part == part or known.part == unless) then return end
  end
  local first, made = parts[1] and seq_of(parts[1]) or seq, {}
  local function link(tag, at)
    if tag ~= '' and redis.call('ZADD', links, 0, link_of(tag, at)) == 1 then made[#made + 1] = link_of(tag, at) end
  end
  local removed = untag ~= '' and link_of(untag, first) or ''
  if removed ~= '' then redis.call('ZREM', links, removed) end
  link(event_tag, seq)
  link(subject, seq)
  for tag in string.gmatch(tags, '%S+') do link(tag, first) end
  local entry = {seq = seq, subject = subject, part = part, event_of = event_tag ~= '' and app or '',
                 made = table.concat(made, ','), text = text, app = app, removed = removed}
  add_to(entries, entry)
  count(entry, 1)
  redis.call('HSET', history, 'head', seq)
  if event_tag ~= '' then redis.call('PUBLISH', channel .. ':events', app) end
end

local function drop(stream, entry)
  redis.call('XDEL', stream, entry.seq)
  for link in each_link(entry.made) do redis.call('ZREM', links, link) end
  local floor = 'floor:' .. entry.event_of
  if entry.event_of ~= '' and tonumber(entry.seq) > tonumber(redis.call('HGET', history, floor) or 0) then
    redis.call('HSET', history, floor, entry.seq)
  end
  count(entry, -1)
end

local function app_with_most()
  local sizes, app, most = redis.call('HGETALL', shares), nil, 0
  for i = 1, #sizes, 2 do
    if tonumber(sizes[i + 1]) > most then app, most = sizes[i], tonumber(sizes[i + 1]) end
  end
  return app
end

-- One step towards dropping the app's oldest entry.
local function make_room(app)
  local oldest, own = oldest_in(entries), app and oldest_in(spared(app))
  if oldest and (oldest.app == '' or not app or (oldest.app == app and not own)) then
    drop(entries, oldest)
  elseif own then
    drop(spared(app), own)
  elseif oldest then
    add_to(spared(oldest.app), oldest)
    redis.call('XDEL', entries, oldest.seq)
  else -- The sum is of entries that went without it.
    redis.call('HSET', app and shares or history, app or 'bytes', 0)
  end
end

-- Answers 1 if there may be more to do.
function functions.trim(_, age_ms, max_bytes)
  write_even_if_full()
  local too_old, steps = microseconds() - age_ms * 1000, 200
  for _, stream in ipairs(all_streams()) do
    local entry = oldest_in(stream)
    while entry and tonumber(entry.seq) < too_old do
      drop(stream, entry)
      steps = steps - 1
      if steps == 0 then return 1 end
      entry = oldest_in(stream)
    end
  end
  -- To choose an app reads every share, so with many apps it is done less often.
  local app, steps_for_each_choice = nil, 1 + math.floor(redis.call('HLEN', shares) / 20)
  for step = 0, steps - 1 do
    if tonumber(redis.call('HGET', history, 'bytes') or 0) <= tonumber(max_bytes) then return 0 end
    if step % steps_for_each_choice == 0 then app = app_with_most() end
    make_room(app)
  end
  return 1
end

-- For a backup: the next entries from `first` to `last`, each as `adopt` takes it.
function functions.entries(_, first, last)
  local function next_in(stream, from)
    local row = redis.call('XRANGE', stream, from, last, 'COUNT', 1)[1]
    return row and {stream = stream, entry = fields_of(row), order = tonumber(string.sub(row[1], 1, -3))}
  end
  local heads, page = {}, {} -- The next entry of each stream that has one.
  for _, stream in ipairs(all_streams()) do heads[#heads + 1] = next_in(stream, first) end
  while #page < 100 and #heads > 0 do
    local oldest = 1
    for i = 2, #heads do
      if heads[i].order < heads[oldest].order then oldest = i end
    end
    local head = table.remove(heads, oldest)
    heads[#heads + 1] = next_in(head.stream, digits(head.order + 1))
    local entry, made = head.entry, {}
    for link in each_link(entry.made) do
      if entry.app ~= '' or redis.call('ZSCORE', links, link) then made[#made + 1] = link end
    end
    page[#page + 1] = {entry.seq, entry.app, entry.subject, entry.part, entry.event_of, table.concat(made, ','),
                       entry.removed, entry.text}
  end
  return page
end

-- For a backup: answers the history's head, and marks that moment among the changes that the caller hears.
function functions.cut(_, callers_channel)
  redis.call('PUBLISH', callers_channel, 'cut')
  return redis.call('HGET', history, 'head') or '0'
end

-- For a restore: sets fields of a hash.
function functions.set(_, key)
  write_even_if_full()
  redis.call('HSET', key, unpack(ARGV, 4))
end

-- For a restore: entries that have their numbers already, oldest first.
function functions.adopt()
  write_even_if_full()
  for i = 3, #ARGV, 8 do
    local entry = {}
    entry.seq, entry.app, entry.subject, entry.part, entry.event_of, entry.made, entry.removed, entry.text =
        unpack(ARGV, i, i + 7)
    add_to(entries, entry)
    count(entry, 1)
    for link in each_link(entry.made) do redis.call('ZADD', links, 0, link) end
    for link in each_link(entry.removed) do redis.call('ZREM', links, link) end
  end
end

-- Answers the floor, the head, whether there is more, and then for each row its number and its texts.
function functions.find(_, app, tag, after, before, limit, max_bytes, of_groups)
  local low, high = '(' .. link_of(tag, after), '(' .. link_of(tag, before)
  local found = of_groups == '1' and redis.call('ZREVRANGEBYLEX', links, high, low, 'LIMIT', 0, limit + 1)
      or redis.call('ZRANGEBYLEX', links, low, high, 'LIMIT', 0, limit + 1)
  local known = redis.call('HMGET', history, 'floor:' .. app, 'born', 'head')
  local answer, bytes = {known[1] or known[2], known[3], 0}, 0
  for i, link in ipairs(found) do
    if i > limit + 0 or bytes >= max_bytes + 0 then
      answer[3] = 1
      break
    end
    local entry, row = entry_at(app, link), {seq_of(link)}
    for _, part in ipairs(not entry and {} or of_groups == '1' and entry.subject ~= '' and under(entry.subject) or {link}) do
      row[#row + 1] = (part == link and entry or entry_at(app, part)).text
      bytes = bytes + #row[#row]
    end
    answer[#answer + 1] = row
  end
  return answer
end

function functions.commit(_, channel, sender, expected, written)
  local first_write = 7 + 2 * expected
  local first_entry = first_write + 3 * written
  for i = 7, first_write - 1, 2 do
    if revision_of(ARGV[i]) ~= ARGV[i + 1] then return redis.call('PUBLISH', channel .. ':' .. sender, 'conflict') end
  end
  write_even_if_full()
  -- From the clock, so that revisions go on rising after a loss.
  local revision = digits(math.max(microseconds(), (redis.call('HGET', state, 'revision') or 0) + 1))
  redis.call('HSET', state, 'revision', revision)
  local changes = {}
  for i = first_write, first_entry - 1, 3 do changes[#changes + 1] = write(ARGV[i], revision, ARGV[i + 1], ARGV[i + 2]) end
  for i = first_entry, #ARGV, 9 do append(channel, unpack(ARGV, i, i + 8)) end
  publish(channel, sender, changes)
end

if ARGV[1] ~= 'greet' and (redis.call('HGET', state, 'epoch') or '') ~= ARGV[2] then
  return redis.error_reply('it has lost its data')
end
return functions[ARGV[1]](unpack(ARGV, 2, 9))
