-- Opening a job, and the writes of its follower. A job's `held` maps days to credits.

local function open_job(job, credits)
  local held = credits > 0 and {[tostring(today)] = credits} or {}
  redis.call('HSET', job.key, 'record', job.record, 'held', cjson.encode(held))
  redis.call('HSET', jobs.running, job.id, job.lease)
  for _, key in ipairs(job.sets) do redis.call('SADD', key, job.id) end
  mark_alive()
end

local function reserve(job, held, budgets)
  local reserved, days, fits = 0, {}, true
  for day, credits in pairs(held) do reserved, days[#days + 1] = reserved + credits, day + 0 end
  for _, budget in ipairs(budgets) do fits = has_room(budget, job.wanted - reserved) and fits end
  local change = (fits and job.wanted or math.max(reserved, job.spent)) - reserved
  table.sort(days, function(a, b) return a > b end)
  for _, day in ipairs(change > 0 and {today} or days) do
    local before = held[tostring(day)] or 0
    local credits = math.max(change, -before)
    if change == 0 then break end
    for _, budget in ipairs(budgets) do
      add(budget.key, day, credits, BUDGET_DAYS)
      if day >= budget.span[1] and day < budget.span[2] then budget.used = budget.used + credits end
    end
    add_usage(job.spender, day, credits)
    held[tostring(day)], change = before + credits > 0 and before + credits or nil, change - credits
  end
end

local function retire(job, owns_id)
  redis.call('HDEL', jobs.running, job.id)
  redis.call('HDEL', jobs.cancels, job.id)
  redis.call('PEXPIRE', job.key, job.keep)
  if owns_id then redis.call('PEXPIRE', job.id_key, job.keep) end
end

-- Returns what the job then holds, as JSON, or false if the write is refused.
local function write_job(job, budgets)
  local stored = redis.call('HMGET', job.key, 'held', 'ended_by')
  local lease = redis.call('HGET', jobs.running, job.id)
  if not (lease and stored[1]) then return job.keep and stored[2] == job.lease and stored[1] end
  local owner = job.id_key and redis.call('GET', job.id_key) or job.id
  if job.takes_over then
    if owner ~= job.id or stored[2] then return false end
    redis.call('HSET', jobs.running, job.id, job.lease)
    mark_alive()
  elseif lease ~= job.lease then
    return false
  end
  local held, owns_id = cjson.decode(stored[1]), job.id_key and owner == job.id
  reserve(job, held, budgets)
  held = cjson.encode(held)
  redis.call('HSET', job.key, 'record', job.record, 'held', held)
  if owns_id then redis.call('SET', job.id_key, job.id) end
  if job.frees_slots then
    redis.call('HSET', job.key, 'ended_by', job.lease)
    for _, key in ipairs(job.sets) do redis.call('SREM', key, job.id) end
  end
  if job.keep then retire(job, owns_id) end
  return held
end
