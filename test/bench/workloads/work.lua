-- Calls, tables, strings and closures, in about equal parts.
local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end

local function tree(depth) return depth == 0 and {} or { tree(depth - 1), tree(depth - 1) } end
local function size(node) return 1 + (node[1] and size(node[1]) + size(node[2]) or 0) end

local numbers, seed = {}, 1
for i = 1, 8000 do
  seed = (seed * 1103515245 + 12345) % 2147483648
  numbers[i] = seed
end
table.sort(numbers, function(a, b) return a < b end)

local words, counts = {}, {}
for i = 1, 6000 do words[i] = string.format("w%x", numbers[i] % 4096) end
for word in table.concat(words, " "):upper():gmatch("%w+") do counts[word] = (counts[word] or 0) + 1 end

local composite, primes = {}, 0
for i = 2, 80000 do
  if not composite[i] then
    primes = primes + 1
    for j = i * i, 80000, i do composite[j] = true end
  end
end
print(fib(23), size(tree(13)), counts.W1, primes)
