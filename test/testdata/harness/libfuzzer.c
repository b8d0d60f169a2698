// Reads one byte past an input that begins with '!', and aborts on "third" as a process's third input.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if !defined(FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION) || !defined(__AFL_COMPILER) || !defined(__AFL_HAVE_MANUAL_CONTROL)
#error "a macro of afl-clang-fast is missing"
#endif

static volatile int initialised, inputs;

int LLVMFuzzerInitialize(int *argc, char ***argv) { return initialised++; }

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  inputs++;
  if (initialised != 1 || (size == 5 && memcmp(data, "third", 5) == 0 && inputs == 3))
    abort();
  printf("%zu bytes\n", size);
  return size && data[0] == '!' ? ((const volatile uint8_t *)data)[size] : 0;
}
