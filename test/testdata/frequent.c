// A harness with two frequent crashes, which leave a block behind. Each process adds a byte to the file $STARTS.
// With COUNTS_DEPTH they also leave a depth that is not counted down, after which it would test nothing.
// With HOLDS_LOCK they leave a lock held, for which a few later inputs wait for ever.
#include <assert.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static volatile int depth, is_locked, sink;

int LLVMFuzzerInitialize(int *argc, char ***argv) {
  FILE *starts = fopen(getenv("STARTS"), "a");
  if (starts && *argc > 3) // the fuzzer's, and not triage's
    fputc('.', starts);
  return starts ? fclose(starts) : 0;
}

__attribute__((noinline)) static void overflow(volatile char *block) { block[8] = 1; }
__attribute__((noinline)) static void assertion(int value) { assert(value != 'a'); }
__attribute__((noinline)) static void late(volatile char *block) { sink = block[-1]; }

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size < 2 || depth > 3)
    return 0;
#ifdef COUNTS_DEPTH
  depth++;
#endif
#ifdef HOLDS_LOCK
  static int was_left_locked;
  was_left_locked |= is_locked;
  is_locked = 1;
  while (was_left_locked & (data[0] == 'w'))
    sink = 0;
#endif
  char *block = malloc(8);
  if (data[0] % 32 == 1)
    overflow(block);
  assertion(data[1]);
  if (size > 3 && data[0] == 'd' && data[2] == 'e' && data[3] == 'p')
    late(block);
  free(block);
  is_locked = 0;
#ifdef COUNTS_DEPTH
  depth--;
#endif
  return 0;
}
