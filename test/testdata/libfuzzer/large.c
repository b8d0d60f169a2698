// The input's first letter picks something to do with large blocks.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#define MIB(n) ((size_t)(n) << 20)

static char *volatile block;

static void want_zeros(size_t size) {
  for (size_t at = 4096; at < size; at += 512)
    if (block[at])
      abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static char *volatile many[1000];
  switch (size ? data[0] : 0) {
  case 'z': // those in the place of earlier ones are as new
    for (size_t round = 0, bytes; round < 30; round++) {
      block = malloc(bytes = MIB(2 + round % 5 * 7) + round * 1000);
      want_zeros(bytes);
      memset(block, 1, round % 3 ? bytes : bytes / 100);
      free(block);
    }
    break;
  case 'f': // far beyond what is poisoned
    block = malloc(MIB(8));
    memset(block, 1, MIB(8));
    free(block);
    return block[MIB(5)];
  case 'l': // hardly touched
    for (int i = 0; i < 1000; i++)
      many[i] = malloc(1000000);
    for (int i = 0; i < 1000; i++)
      free(many[i]);
    free(block = malloc(MIB(2000)));
    break;
  }
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  printf("%ld\n", usage.ru_maxrss >> 10);
  return 0;
}
