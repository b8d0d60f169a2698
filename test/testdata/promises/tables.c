// Indices that the language says are in range, and the machine does not.
#include "../cases/case.h"

#define GLOBAL "global-buffer-overflow"

static const short of_32[32] = {5, 4, 3}, of_64[64] = {5, 4, 3}, of_256[256] = {5, 4, 3};

__attribute__((target("bmi"))) NOINLINE static int lowest_bit(uint64_t word) { return of_64[__builtin_ctzll(word)]; }
__attribute__((target("lzcnt"))) NOINLINE static int highest_bit(unsigned word) { return of_32[__builtin_clz(word)]; }
NOINLINE int by_byte(unsigned char byte) { return of_256[byte]; }

// As through a prototype that is out of date.
#define WITH_INT(function) ((int (*)(int))hide(function))

CASE(trailing_zeros_of_zero, GLOBAL) { use(lowest_bit(n(!bad))); }
CASE(leading_zeros_of_zero, GLOBAL) { use(highest_bit(n(!bad))); }
CASE(wide_value_in_narrow_argument, GLOBAL) { use(WITH_INT(by_byte)(255 + bad)); }
