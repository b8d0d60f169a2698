# Calls, lists, strings and arrays, in about equal parts.
proc fib {n} { expr {$n < 2 ? $n : [fib [expr {$n - 1}]] + [fib [expr {$n - 2}]]} }

set seed 1
for {set i 0} {$i < 5000} {incr i} { lappend numbers [set seed [expr {$seed * 16807 % 2147483647}]] }
foreach number [lsort -integer $numbers] { lappend words [format w%x [expr {$number % 4096}]] }
foreach word [split [string toupper [join $words]]] { incr counts($word) }

set primes 0
for {set i 2} {$i < 10000} {incr i} {
  if {[info exists composite($i)]} continue
  incr primes
  for {set j [expr {$i * $i}]} {$j < 10000} {incr j $i} { set composite($j) 1 }
}
puts [list [fib 19] [array size counts] $primes]
