// Every input of two bytes or more takes the same path. "i" overflows an int, "u" reads an uninitialised one, and "p"
// one that was poisoned by hand.
#include <assert.h>
#include <limits.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#if __has_feature(memory_sanitizer)
#include <sanitizer/msan_interface.h>
#else
#define __msan_poison(begin, size)
#define __msan_allocated_memory(begin, size)
#define __msan_unpoison(begin, size)
#endif

int add(int a, int b);

#ifdef LIBRARY
int add(int a, int b) { return a + b; }
#else
volatile int sink;

__attribute__((noinline)) static void use(int value) { sink = value; }

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size < 2)
    return 0;
  use(add(INT_MAX, data[0] == 'i'));

  int table[4] = {1, 2, 3, 4}, copy[4];
  __msan_poison(table, 2 * sizeof(int));
  __msan_allocated_memory(table + 2, 2 * sizeof(int));
  for (int i = 0; i < 4; i++)
    copy[i] = table[i];
  __msan_unpoison(copy, sizeof copy);
  __msan_unpoison(table + 1, 3 * sizeof(int));
  assert(copy[0] == 1 && copy[3] == 4 && table[1] == 2 && table[2] == 3);
  use(table[data[0] != 'p']);

  int *numbers = malloc(2 * sizeof(int));
  numbers[0] = 1;
  use(numbers[data[0] == 'u']);
  free(numbers);
  return 0;
}
#endif
