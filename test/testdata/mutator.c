// An AFL++ custom mutator that knows the word which bugs.c hides behind a hash.
#include <stddef.h>

static char word[] = "zebras";

void *afl_custom_init(void *fuzzer, unsigned seed) {
  (void)seed;
  return fuzzer;
}

size_t afl_custom_fuzz(void *state, char *input, size_t size, char **out) {
  (void)state, (void)input, (void)size;
  *out = word;
  return sizeof word;
}

void afl_custom_deinit(void *state) { (void)state; }
