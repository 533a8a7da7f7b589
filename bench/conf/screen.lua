-- The job of the benchmark's policy, as one would write it for nginx with Lua.
local cjson = require "cjson.safe"
local ffi = require "ffi"
local new_table = require "table.new"

local ngx, type, pairs, tonumber = ngx, type, pairs, tonumber
local find, sub, lower = string.find, string.sub, string.lower

local file = assert(io.open(ngx.config.prefix() .. "settings.json"))
local settings = cjson.decode(file:read("*a"))
file:close()

local function set_of(list)
    local set = {}
    for _, item in ipairs(list) do set[item] = true end
    return set
end

-- Callers

-- nginx is linked with OpenSSL. These three calls skip the provider look-up that SHA256() makes.
ffi.cdef [[
int SHA256_Init(void *state);
int SHA256_Update(void *state, const char *data, size_t size);
int SHA256_Final(char *digest, void *state);
]]
local state, digest = ffi.new("uint64_t[16]"), ffi.new("char[32]")

local callers = {}
for name, key in pairs(settings.keys) do
    local raw = key.sha256:gsub("..", function(byte) return string.char(tonumber(byte, 16)) end)
    callers[raw] = { name = name, team = key.team }
end

local function authenticate(header)
    if not header or sub(header, 1, 7) ~= "Bearer " then return nil end
    ffi.C.SHA256_Init(state)
    ffi.C.SHA256_Update(state, sub(header, 8), #header - 7)
    ffi.C.SHA256_Final(digest, state)
    return callers[ffi.string(digest, 32)]
end

-- Fields: a rule returns the value to send, or nil to refuse it.

local function text(longest)
    return function(value)
        if type(value) == "string" and value ~= "" and #value <= longest then return value end
    end
end

local function choices(names)
    local allowed = set_of(names)
    return function(list)
        if type(list) ~= "table" or #list == 0 then return nil end
        local clean = {}
        for i = 1, #list do
            local name = type(list[i]) == "table" and list[i].type or list[i]
            if not allowed[name] then return nil end
            clean[i] = { type = name }
        end
        return clean
    end
end

local formats = choices { "markdown" }
local rules = {
    query = text(500),
    tbs = text(100),
    country = text(100),
    origin = function() return "firescreen" end,
    sources = choices { "web", "news" },
    limit = function(value)
        if type(value) ~= "number" or value < 1 or value % 1 ~= 0 then return nil end
        if value <= settings.max_limit then return value end
        ngx.header["X-Firescreen-Changed"] = "limit=clamped"
        return settings.max_limit
    end,
    scrapeOptions = function(options)
        if type(options) ~= "table" or next(options) ~= "formats" or next(options, "formats") then
            return nil
        end
        local clean = formats(options.formats)
        return clean and { formats = clean }
    end,
}
local WEB = { { type = "web" } }

local function check_fields(request)
    local clean = { origin = "firescreen", limit = 5, sources = WEB }
    for name, value in pairs(request) do
        local rule = rules[name]
        if not rule then return nil, "FIELD_NOT_ALLOWED", name end
        clean[name] = rule(value)
        if clean[name] == nil then return nil, "INVALID_VALUE", name end
    end
    if not clean.query then return nil, "INVALID_VALUE", "query" end
    return clean
end

-- Rate

local rates = ngx.shared.rates

local function admit(caller)
    local now, header = ngx.time(), ngx.header
    local reset = 60 - now % 60
    local used = rates:incr(caller.name .. ":" .. (now + reset), 1, 0, 60)
    header["X-RateLimit-Limit"] = settings.rate
    header["X-RateLimit-Remaining"] = math.max(settings.rate - used, 0)
    header["X-RateLimit-Reset"] = reset
    return used <= settings.rate
end

-- Upstream

-- A subrequest took less CPU than a cosocket at every size. A body filter took 7% less still on the
-- small reply and 12% more on pages, but it runs after the head is sent, so it can neither report
-- what it removed nor turn a bad reply into a 502.
local function search(body)
    local reply = ngx.location.capture("/firecrawl", { method = ngx.HTTP_POST, body = body })
    return reply.status == 200 and not reply.truncated and reply.body
end

-- Results

local denied = set_of(settings.denied)
local HOST = [[^https?://(?:[^/?#\\]*@)?([^/?#\\:]+?)\.?(?:[/?#\\:]|$)]]
local captures = {}

local function is_allowed(url)
    if type(url) ~= "string" or not ngx.re.match(url, HOST, "ijo", nil, captures) then
        return false
    end
    local host, dot = lower(captures[1]), 0
    repeat
        if denied[sub(host, dot + 1)] then return false end
        dot = find(host, ".", dot + 1, true)
    until not dot
    return true
end

local function screen_hits(groups, limit)
    local removed = 0
    for name, hits in pairs(groups) do
        local kept, seen, count = new_table(#hits, 0), new_table(0, #hits), 0
        for i = 1, #hits do
            local url = hits[i].url
            if count < limit and is_allowed(url) and not seen[url] then
                count = count + 1
                kept[count], seen[url] = hits[i], true
            end
        end
        groups[name], removed = kept, removed + #hits - count
    end
    return removed
end

-- A call

local function answer(body)
    ngx.header["Content-Length"] = #body
    ngx.print(body)
end

local function refuse(status, code, message)
    ngx.status, ngx.var.code = status, code
    return answer(cjson.encode { success = false, code = code, error = message })
end

return function()
    local var = ngx.var
    ngx.header["X-Request-Id"] = var.id
    if ngx.req.get_method() ~= "POST" then return refuse(405, "METHOD_NOT_ALLOWED", "use POST") end

    local caller = authenticate(var.http_authorization)
    if not caller then return refuse(401, "UNAUTHENTICATED", "unknown key") end
    var.caller, var.team = caller.name, caller.team

    ngx.req.read_body()
    local request = cjson.decode(ngx.req.get_body_data() or "")
    if type(request) ~= "table" then return refuse(400, "INVALID_JSON", "send a JSON object") end
    local clean, code, field = check_fields(request)
    if not clean then return refuse(400, code, "refused: " .. field) end
    if not admit(caller) then return refuse(429, "RATE_LIMITED", "too many calls") end

    local body = search(cjson.encode(clean))
    local reply = body and cjson.decode(body)
    if type(reply) ~= "table" or type(reply.data) ~= "table" then
        return refuse(502, "UPSTREAM_ERROR", "no usable reply")
    end
    var.credits = reply.creditsUsed or 0

    local removed = screen_hits(reply.data, clean.limit)
    if removed > 0 then
        ngx.header["X-Firescreen-Removed"] = removed
        body = cjson.encode(reply)
    end
    return answer(body)
end
