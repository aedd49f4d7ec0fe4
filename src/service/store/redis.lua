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

function functions.commit(_, channel, sender, expected)
  local first_write = 6 + 2 * expected
  for i = 6, first_write - 1, 2 do
    if revision_of(ARGV[i]) ~= ARGV[i + 1] then return redis.call('PUBLISH', channel .. ':' .. sender, 'conflict') end
  end
  -- From the clock, so that revisions go on rising after a loss.
  local revision = digits(math.max(microseconds(), (redis.call('HGET', state, 'revision') or 0) + 1))
  redis.call('HSET', state, 'revision', revision)
  local changes = {}
  for i = first_write, #ARGV, 3 do changes[#changes + 1] = write(ARGV[i], revision, ARGV[i + 1], ARGV[i + 2]) end
  publish(channel, sender, changes)
end

if ARGV[1] ~= 'greet' and redis.call('HGET', state, 'epoch') ~= ARGV[2] then
  return redis.error_reply('it has lost its data')
end
return functions[ARGV[1]](ARGV[2], ARGV[3], ARGV[4], ARGV[5])
