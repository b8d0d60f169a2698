// The bug that the benchmark plants in a copy of a real library: a write one byte
// past a block, which malloc's padding hides from a plain build.
#pragma once

#include <stdlib.h>

__attribute__((noinline, unused)) static void planted_overflow(void) {
  volatile size_t size = 13;
  volatile char *block = (volatile char *)malloc(size);
  block[size] = 1;
  free((void *)block);
}
