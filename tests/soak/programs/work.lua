-- Compiled traces that call into C, callbacks, coroutines, and errors that unwind C frames.
local ffi = require("ffi")
ffi.cdef([[
size_t strlen(const char *);
void qsort(void *, size_t, size_t, int (*)(const int *, const int *));
]])

local function tree(depth)
    return depth == 0 and {} or { tree(depth - 1), tree(depth - 1) }
end

local function size(node)
    return node[1] and 1 + size(node[1]) + size(node[2]) or 1
end

local nodes, sum = 0, 0
for _ = 1, 10 do
    nodes = nodes + size(tree(11))
    collectgarbage()
end
for i = 1, 20000 do
    sum = sum + math.floor(1000 * math.sin(i)) + tonumber(ffi.C.strlen(tostring(i)))
end
print(nodes, sum)

local numbers = ffi.new("int[500]")
for i = 0, 499 do
    numbers[i] = i * 7919 % 503
end
ffi.C.qsort(numbers, 500, 4, function(a, b) return a[0] - b[0] end)
print(numbers[0], numbers[250], numbers[499])

local caught = 0
for i = 1, 300 do
    local _, problem = pcall(table.sort, { 3, 2, 1 }, function() error({ i }) end)
    caught = caught + problem[1]
end
local squares = coroutine.wrap(function()
    for i = 1, math.huge do
        coroutine.yield(i * i)
    end
end)
for _ = 1, 1000 do
    caught = caught + squares()
end
print(caught, (string.rep("lua ", 1000):gsub("%a+", string.upper)):sub(-8))
