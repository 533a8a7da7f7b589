-- Sends the requests in a file in turn. Arguments: the file, then optionally the status that every
-- reply must have, and "mcp" if it must also be a tool's successful result.
local requests, turn = {}, 0
wrong = 0

function init(args)
    local file = assert(io.open(args[1], "rb"))
    for request in file:read("*a"):gmatch("%Z+") do requests[#requests + 1] = request end
    file:close()

    -- Defining `response` makes wrk copy every reply into Lua, so it is done only when asked.
    local expected, mcp = tonumber(args[2]), args[3] == "mcp"
    if not expected then return end
    function response(status, _, body)
        local failed = mcp
            and (body:find('Error":true', 1, true) or not body:find('"result"', 1, true))
        if status ~= expected or failed then wrong = wrong + 1 end
    end
end

function request()
    turn = turn % #requests + 1
    return requests[turn]
end

local worker
function setup(thread) worker = thread end

function done(summary, latency)
    local errors = summary.errors
    print(string.format(
        '{"replies":%d,"seconds":%f,"p99_ms":%f,"broken":%d,"refused":%d,"wrong":%d}',
        summary.requests, summary.duration / 1e6, latency:percentile(99) / 1e3,
        errors.connect + errors.read + errors.write + errors.timeout,
        errors.status, worker:get("wrong")))
end
