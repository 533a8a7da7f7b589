-- The kinds of counter. `read` sets a counter's `used` and `reset`; `write` stores its `added`.

local LEASE, STEPS = request.lease, 60
local read, write = {}, {}

-- This replica's reservations in flight, by key, and the keys in which that figure is to be stored.
local own_in_flight, republished = {}, {}
for _, row in ipairs(request.republished) do
  own_in_flight[row[1]], republished[row[1]] = row[2], true
end

local function add(key, field, credits, days)
  if redis.call('HINCRBY', key, field, credits) <= 0 then redis.call('HDEL', key, field) end
  redis.call('PEXPIRE', key, days * DAY)
end

local function add_usage(spender, day, credits)
  add(request.usage_prefix .. day, spender, credits, request.usage_days)
end

local function open_counter(spec)
  local counter = {
    kind = spec[1], key = spec[2], amount = spec[3], span = spec[4], in_flight_key = spec[5],
    used = 0, added = 0, reset = 0, is_full = false,
  }
  if spec[5] then own_in_flight[spec[5]] = spec[6] end
  read[counter.kind](counter)
  return counter
end

-- A rate is a flat list of steps: when each closes, then how many calls it holds.
function read.rate(counter)
  local packed, period, steps = redis.call('GET', counter.key), counter.span, {}
  local stored = packed and cmsgpack.unpack(packed) or {}
  local closes = now + math.floor(period / STEPS) - 1
  for i = 1, #stored, 2 do
    -- A reload has shortened the period, or the clock was set back.
    if stored[i] > closes then stored[i], counter.is_mended = now, true end
    if stored[i] + period >= now then
      steps[#steps + 1], steps[#steps + 2] = stored[i], stored[i + 1]
      counter.used = counter.used + stored[i + 1]
    end
  end
  if #steps == 0 or steps[#steps - 1] < now then
    steps[#steps + 1], steps[#steps + 2] = closes, 0
  end
  local calls = counter.used
  for i = 1, #steps, 2 do
    calls, counter.reset = calls - steps[i + 1], steps[i] + period + 1 - now
    if calls < counter.amount then break end
  end
  counter.steps = steps
end

function write.rate(counter)
  local steps = counter.steps
  steps[#steps] = steps[#steps] + counter.added
  local life = steps[#steps - 1] + counter.span + 1 - now
  redis.call('SET', counter.key, cmsgpack.pack(steps), 'PX', life)
end

-- Takes calls out of the step that was open at the time `at`, unless it has left the window.
local function withdraw_calls(key, period, at, calls)
  local packed = redis.call('GET', key)
  local steps = packed and cmsgpack.unpack(packed) or {}
  for i = 1, #steps, 2 do
    if steps[i] >= at and steps[i] <= at + period / STEPS then
      steps[i + 1] = math.max(0, steps[i + 1] - calls)
      return redis.call('SET', key, cmsgpack.pack(steps), 'KEEPTTL')
    end
  end
end

local function hold_slot(key, lease)
  redis.call('ZADD', key, now + LEASE, lease)
  redis.call('PEXPIRE', key, LEASE)
end

function read.concurrent(counter)
  redis.call('ZREMRANGEBYSCORE', counter.key, 0, now)
  counter.used = redis.call('ZCARD', counter.key)
end

function read.jobs(counter) counter.used = redis.call('SCARD', counter.key) end

-- A budget's span is the first day of its period, and the first day of the next.
function read.credits(counter)
  local stored, earlier = redis.call('HGETALL', counter.key), {}
  for i = 1, #stored, 2 do
    local day, credits = stored[i] + 0, stored[i + 1] + 0
    if day < counter.span[1] then
      earlier[#earlier + 1] = day
    elseif day < counter.span[2] then
      counter.used = counter.used + credits
    end
  end
  -- Old days are dropped by their number, not their age, so that a wrong clock deletes none.
  if #earlier > BUDGET_DAYS then
    table.sort(earlier)
    redis.call('HDEL', counter.key, unpack(earlier, 1, #earlier - BUDGET_DAYS))
  end
  counter.reset = counter.span[2] * DAY - now
end

function write.credits(counter) add(counter.key, today, counter.added, BUDGET_DAYS) end

-- Each replica publishes its reservations in flight, as "CREDITS EXPIRY" under its own name.
local function in_flight(counter)
  local key = counter.in_flight_key
  if not counter.elsewhere then
    counter.elsewhere = 0
    local stored = redis.call('HGETALL', key)
    for i = 1, #stored, 2 do
      local credits, expires = stored[i + 1]:match('(%d+) (%d+)')
      -- An expiry far ahead was written before the clock was set back.
      if expires - now <= 0 or expires - now > 2 * LEASE then
        redis.call('HDEL', key, stored[i])
      elseif stored[i] ~= request.replica then
        counter.elsewhere = counter.elsewhere + credits
      end
    end
  end
  return math.min(counter.used, counter.elsewhere + own_in_flight[key])
end

local function publish_in_flight()
  for key in pairs(republished) do
    if own_in_flight[key] > 0 then
      local entry = string.format('%d %d', own_in_flight[key], now + LEASE)
      redis.call('HSET', key, request.replica, entry)
      redis.call('PEXPIRE', key, LEASE)
    else
      redis.call('HDEL', key, request.replica)
    end
  end
end

local function has_room(counter, need)
  counter.is_full = need > 0 and counter.used + need > counter.amount
  return not counter.is_full
end

-- Adds how a counter stands: whether it is full, what is left, its reset, and what is in flight.
local function report(readings, counter)
  local is_full = counter.is_full
  readings[#readings + 1] = {
    is_full and 1 or 0, counter.amount - counter.used, counter.reset,
    is_full and counter.kind == 'credits' and in_flight(counter) or 0,
  }
end
