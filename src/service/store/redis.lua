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

-- A Redis that has restarted or been emptied begins a new epoch.
function functions.greet(run_id, format)
  if redis.call('HGET', state, 'run_id') ~= run_id then
    redis.call('HSET', state, 'run_id', run_id, 'epoch', digits(microseconds()))
  end
  redis.call('HSETNX', state, 'format', format)
  if redis.call('HSETNX', 'fleet:h:state', 'born', digits(microseconds())) == 1 then
    redis.call('HSET', 'fleet:h:state', 'head', redis.call('HGET', 'fleet:h:state', 'born'), 'bytes', 0)
  end
  local known = redis.call('HMGET', state, 'format', 'epoch')
  return {known[1], known[2], milliseconds_since('epoch'), milliseconds_since('restored')}
end

function functions.scan(_, cursor)
  local page = redis.call('SCAN', cursor, 'MATCH', prefix .. '*', 'COUNT', 500)
  local found = {page[1]}
  for _, key in ipairs(page[2]) do
    found[#found + 1] = {string.sub(key, #prefix + 1), redis.call('GET', key), redis.call('PTTL', key)}
  end
  return found
end

function functions.restore(_, channel)
  redis.call('HSET', state, 'restored', digits(microseconds()))
  local changes = {}
  for i = 4, #ARGV, 4 do
    if tonumber(revision_of(ARGV[i])) < tonumber(ARGV[i + 1]) then
      changes[#changes + 1] = write(ARGV[i], ARGV[i + 1], ARGV[i + 2], ARGV[i + 3])
    end
  end
  publish(channel, '', changes)
end

-- The history: a stream of entries by their number, and one sorted set of marks, each "TAG NUMBER".
local entries, marks, history = 'fleet:h:entries', 'fleet:h:marks', 'fleet:h:state'

local function mark_of(tag, seq) return tag .. ' ' .. string.rep('0', 16 - #seq) .. seq end
local function seq_of(mark) return string.sub(mark, -16) end
local function under(tag) return redis.call('ZRANGEBYLEX', marks, '(' .. tag .. ' ', '(' .. tag .. '!') end
local function cost_of(text, made) return 128 + #text + 3 * #made end

local function fields_of(row)
  local f = row[2]
  return {seq = string.sub(row[1], 1, -3), subject = f[2], part = f[4], event_of = f[6], made = f[8], text = f[10]}
end

local function entry_at(mark)
  local row = redis.call('XRANGE', entries, seq_of(mark), seq_of(mark))[1]
  return row and fields_of(row)
end

local function append(channel, app, text, event_tag, subject, part, unless, untag, tags, max_parts)
  local seq = digits(math.max(microseconds(), (redis.call('HGET', history, 'head') or 0) + 1))
  local parts = subject ~= '' and under(subject) or {}
  if #parts >= tonumber(max_parts) and tags == '' then return end
  for _, mark in ipairs(parts) do
    local known = entry_at(mark)
    if known and (known.part == part or known.part == unless) then return end
  end
  local first, made = parts[1] and seq_of(parts[1]) or seq, {}
  local function mark(tag, at)
    if tag ~= '' and redis.call('ZADD', marks, 0, mark_of(tag, at)) == 1 then made[#made + 1] = mark_of(tag, at) end
  end
  if untag ~= '' then redis.call('ZREM', marks, mark_of(untag, first)) end
  mark(event_tag, seq)
  mark(subject, seq)
  for tag in string.gmatch(tags, '%S+') do mark(tag, first) end
  made = table.concat(made, ',')
  redis.call('XADD', entries, seq, 's', subject, 'p', part, 'e', event_tag ~= '' and app or '', 'm', made, 't', text)
  redis.call('HSET', history, 'head', seq)
  redis.call('HINCRBY', history, 'bytes', cost_of(text, made))
  if event_tag ~= '' then redis.call('PUBLISH', channel .. ':events', app) end
end

-- Answers 1 if there may be more to do.
function functions.trim(_, age_ms, max_bytes)
  local oldest = microseconds() - age_ms * 1000
  for _ = 1, 200 do
    local row = redis.call('XRANGE', entries, '-', '+', 'COUNT', 1)[1]
    local entry = row and fields_of(row)
    if not entry or (tonumber(entry.seq) >= oldest and redis.call('HGET', history, 'bytes') + 0 <= max_bytes + 0) then return 0 end
    redis.call('XTRIM', entries, 'MINID', entry.seq .. '-1')
    for mark in string.gmatch(entry.made, '[^,]+') do redis.call('ZREM', marks, mark) end
    if entry.event_of ~= '' then redis.call('HSET', history, 'floor:' .. entry.event_of, entry.seq) end
    redis.call('HINCRBY', history, 'bytes', -cost_of(entry.text, entry.made))
  end
  return 1
end

-- Answers the floor, the head, whether there is more, and then for each finding its number and its texts.
function functions.find(_, app, tag, after, before, limit, max_bytes, of_dossiers)
  local low, high = '(' .. mark_of(tag, after), '(' .. mark_of(tag, before)
  local found = of_dossiers == '1' and redis.call('ZREVRANGEBYLEX', marks, high, low, 'LIMIT', 0, limit + 1)
      or redis.call('ZRANGEBYLEX', marks, low, high, 'LIMIT', 0, limit + 1)
  local known = redis.call('HMGET', history, 'floor:' .. app, 'born', 'head')
  local answer, bytes = {known[1] or known[2], known[3], 0}, 0
  for i, mark in ipairs(found) do
    if i > limit + 0 or bytes >= max_bytes + 0 then
      answer[3] = 1
      break
    end
    local entry, finding = entry_at(mark), {seq_of(mark)}
    for _, part in ipairs(not entry and {} or of_dossiers == '1' and under(entry.subject) or {mark}) do
      finding[#finding + 1] = (part == mark and entry or entry_at(part)).text
      bytes = bytes + #finding[#finding]
    end
    answer[#answer + 1] = finding
  end
  return answer
end

function functions.commit(_, channel, sender, expected, written)
  local first_write = 7 + 2 * expected
  local first_entry = first_write + 3 * written
  for i = 7, first_write - 1, 2 do
    if revision_of(ARGV[i]) ~= ARGV[i + 1] then return redis.call('PUBLISH', channel .. ':' .. sender, 'conflict') end
  end
  -- From the clock, so that revisions go on rising after a loss.
  local revision = digits(math.max(microseconds(), (redis.call('HGET', state, 'revision') or 0) + 1))
  redis.call('HSET', state, 'revision', revision)
  local changes = {}
  for i = first_write, first_entry - 1, 3 do changes[#changes + 1] = write(ARGV[i], revision, ARGV[i + 1], ARGV[i + 2]) end
  for i = first_entry, #ARGV, 9 do append(channel, unpack(ARGV, i, i + 8)) end
  publish(channel, sender, changes)
end

if ARGV[1] ~= 'greet' and redis.call('HGET', state, 'epoch') ~= ARGV[2] then
  return redis.error_reply('it has lost its data')
end
return functions[ARGV[1]](unpack(ARGV, 2, 9))
