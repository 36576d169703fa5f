-- Churns tables, closures and strings through a cache, under the garbage collector.
local steps = math.ceil(120000 * tonumber(os.getenv("BENCH_SCALE") or "1"))
local cache_slots = 10000
math.randomseed(1)

local function make_object(id)
    local object = { id = id, name = "object-" .. id, position = { x = id, y = -id }, tags = {} }
    for i = 1, math.random(0, 8) do
        object.tags[i] = "tag" .. math.random(5000)
    end
    object.describe = function()
        return object.name .. ":" .. table.concat(object.tags, ",")
    end
    return object
end

local cache, checksum = {}, 0
for id = 1, steps do
    local slot = math.random(cache_slots)
    if cache[slot] then
        checksum = checksum + #cache[slot].describe()
    end
    cache[slot] = make_object(id)
end
print(checksum)
