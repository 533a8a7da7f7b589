-- A stand-in Firecrawl that does next to no work. The first segment of a path names a file of
-- replies, one a line, which are served in turn.
local cjson = require "cjson"

local function read(name)
    local file = assert(io.open(ngx.config.prefix() .. name))
    local text = file:read("*a")
    file:close()
    return text
end

local settings = cjson.decode(read("settings.json"))
local kinds, planted = {}, nil
local report = { calls = 0, waiting = 0, most_waiting = 0 }

local function request_body()
    ngx.req.read_body()
    return ngx.req.get_body_data() or ""
end

local function answer(body)
    ngx.header["Content-Length"] = #body
    ngx.print(body)
end

local function next_reply(name)
    local kind = kinds[name]
    if not kind then
        kind = { turn = 0 }
        for line in read(name .. ".jsonl"):gmatch("[^\n]+") do kind[#kind + 1] = line end
        kinds[name] = kind
    end
    kind.turn = kind.turn % #kind + 1
    return kind[kind.turn]
end

local upstream = {}

function upstream.search(kind)
    report.calls = report.calls + 1
    if planted then
        local reply = planted
        planted = nil
        report.body, report.authorization = request_body(), ngx.var.http_authorization
        return answer(reply)
    end
    ngx.req.discard_body()
    return answer(next_reply(kind or ngx.var.uri:match("%a+")))
end

function upstream.search_slowly()
    ngx.req.read_body()
    report.waiting = report.waiting + 1
    report.most_waiting = math.max(report.most_waiting, report.waiting)
    ngx.sleep(1)
    report.waiting = report.waiting - 1
    return upstream.search("small")
end

-- The next search gets this body as its reply, and what it sent is kept for the report.
function upstream.plant()
    planted = request_body()
    report.body, report.authorization, report.most_waiting = nil, nil, 0
    return answer("{}")
end

function upstream.report()
    return answer(cjson.encode(report))
end

function upstream.introspect()
    local active = ngx.decode_args(request_body()).token == settings.token
    return answer(cjson.encode(active and settings.claims or { active = false }))
end

return upstream
