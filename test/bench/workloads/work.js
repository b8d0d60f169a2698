// Calls, objects, strings and arrays, in about equal parts.
function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }

function tree(depth) { return depth ? {left: tree(depth - 1), right: tree(depth - 1)} : {}; }
function size(node) { return 1 + (node.left ? size(node.left) + size(node.right) : 0); }

function work() {
  var numbers = [], words = [], counts = {}, composite = [], seed = 1, primes = 0, i, j;
  for (i = 0; i < 1000; i++) numbers.push(seed = seed * 16807 % 2147483647);
  numbers.sort(function (a, b) { return a - b; });
  for (i = 0; i < 1000; i++) words.push("w" + (numbers[i] % 4096).toString(16));
  words.join(" ").toUpperCase().split(" ").forEach(function (word) { counts[word] = (counts[word] || 0) + 1; });
  for (i = 0; i < 10000; i++) composite.push(false);
  for (i = 2; i < 10000; i++)
    if (!composite[i])
      for (primes++, j = i * i; j < 10000; j += i) composite[j] = true;
  return [fib(19), size(JSON.parse(JSON.stringify(tree(10)))), counts.W1, primes];
}
work();
