#include <stdlib.h>
#include <string.h>

int c_sum_of_copy(const char *bytes, size_t size, size_t count) {
  char *copy = memcpy(malloc(size), bytes, size);
  int sum = 0;
  for (size_t i = 0; i < count; i++)
    sum += copy[i];
  free(copy);
  return sum;
}

void c_fill(char *buffer, size_t count) {
  for (size_t i = 0; i < count; i++)
    buffer[i] = i;
}

void c_insist(_Bool holds) {
  if (!holds)
    abort();
}

int c_is_for_fuzzing(void) {
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
  return 1;
#else
  return 0;
#endif
}

// Each letter is one more edge, so only a fuzzer that sees this code's coverage gets through.
int c_has_magic(const volatile char *bytes, size_t size) {
  return size >= 6 && bytes[0] == 'R' && bytes[1] == 'u' && bytes[2] == 's' && bytes[3] == 't' && bytes[4] == 'y';
}
