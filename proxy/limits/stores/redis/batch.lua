-- One batch from one replica: settlements, then the writes of jobs, then admissions.

local function answer(outcome, readings, held)
  return string.format('[%d,"%s",%s,%s]', now, outcome, list(readings or {}), list(held or {}))
end

-- The replica's key has the number of its last batch that changed anything, then the answer.
-- So a batch can be sent again when its answer is lost, and a stray copy of it does nothing.
local function remember(text)
  redis.call('SET', KEYS[2], request.number .. ' ' .. text, 'PX', 7 * DAY)
  return text
end

local last, last_answer = (redis.call('GET', KEYS[2]) or '-1'):match('^(%S+) ?(.*)$')
last = tonumber(last)
if last > request.number then return answer('skipped') end
if last == request.number and last_answer ~= '' then return remember(last_answer) end

-- The replica works out periods and the names of keys, so it must know the server's date.
if request.today ~= today then return answer('wrong day') end

if not format or redis.call('TTL', KEYS[1]) < (request.usage_days + 1) * 86400 then
  redis.call('SET', KEYS[1], request.format, 'EX', (request.usage_days + 2) * 86400)
end

local is_new = last < request.number
if is_new and #request.budgets + #request.usage + #request.withdrawn + #request.writes > 0 then
  remember('')  -- first, since an error further down undoes none of the writes before it
  for _, row in ipairs(request.budgets) do add(row[1], row[2], row[3], BUDGET_DAYS) end
  for _, row in ipairs(request.usage) do add_usage(row[1], row[2], row[3]) end
  for _, row in ipairs(request.withdrawn) do withdraw_calls(unpack(row)) end
end
for _, row in ipairs(request.released) do redis.call('ZREM', row[1], row[2]) end

local readings, held = {}, {}
-- A write that met a damaged key would meet it again, and hold up every batch behind this one.
for _, job in ipairs((is_new or not request.is_abandoned) and request.writes or {}) do
  local budgets = {}
  for i, spec in ipairs(job.budgets) do budgets[i] = open_counter(spec) end
  held[#held + 1] = write_job(job, budgets) or cjson.null
  for _, budget in ipairs(budgets) do report(readings, budget) end
end

if request.is_abandoned then return remember(answer('skipped')) end
for _, row in ipairs(request.renewed) do hold_slot(row[1], row[2]) end

-- Each counter is read once and written once, however many tickets claim it.
local counters, usage, has_admitted = {}, {}, false
for i, spec in ipairs(request.counters) do counters[i] = open_counter(spec) end

for _, ticket in ipairs(request.tickets) do
  local claims, credits, spender, lease, job, is_reading = unpack(ticket)
  local fits = not is_reading
  for _, number in ipairs(claims) do
    local counter = counters[number]
    fits = has_room(counter, counter.kind == 'credits' and credits or 1) and fits
  end
  for _, number in ipairs(claims) do
    local counter = counters[number]
    if fits then
      local need, key = counter.kind == 'credits' and credits or 1, counter.in_flight_key
      counter.used, counter.added = counter.used + need, counter.added + need
      if counter.kind == 'concurrent' then hold_slot(counter.key, lease) end
      if key and credits > 0 and not job then
        own_in_flight[key], republished[key] = own_in_flight[key] + credits, true
      end
    end
    report(readings, counter)
  end
  if fits then
    has_admitted = true
    if credits > 0 then usage[spender] = (usage[spender] or 0) + credits end
    if job then open_job(job, credits) end
  end
end

for _, counter in ipairs(counters) do
  local write_back = write[counter.kind]  -- slots were written as they were taken
  if write_back and (counter.added > 0 or counter.is_mended) then write_back(counter) end
end
for spender, credits in pairs(usage) do add_usage(spender, today, credits) end
publish_in_flight()

local decided = answer('decided', readings, held)
return has_admitted and remember(decided) or decided
