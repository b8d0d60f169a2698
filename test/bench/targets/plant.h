// The bug that the benchmark plants in a copy of a real library: a write one byte
// past a block, which malloc's padding hides from a plain build.
#pragma once

// It includes nothing, since it comes before the library has chosen its libc features.
__attribute__((noinline, unused)) static void planted_overflow(void) {
  volatile unsigned size = 13;
  volatile char *block = (volatile char *)__builtin_malloc(size);
  block[size] = 1;
  __builtin_free((void *)block);
}
