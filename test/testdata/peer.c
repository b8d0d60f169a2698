// For any of afl-fuzz's places: target, CmpLog binary or SAND binary. It aborts behind a value that
// only CmpLog finds. Under the name "sand" it aborts also on a path that other names survive.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef HARNESS
__AFL_FUZZ_INIT();
#endif

static volatile uint64_t key = 0x1122334455667788;

int main(int argc, char **argv) {
  uint64_t number = 0;
#ifdef HARNESS
  __AFL_INIT();
  unsigned char *input = __AFL_FUZZ_TESTCASE_BUF;
  if (__AFL_FUZZ_TESTCASE_LEN < sizeof number)
    return 2;
  memcpy(&number, input, sizeof number);
#else
  FILE *file = fopen(argv[1], "r");
  if (!file || !fread(&number, sizeof number, 1, file))
    return 2;
#endif
  if (number == key)
    abort();
  if (number % 256 == 200 && puts("rare") && strstr(argv[0], "sand"))
    abort();
  return 0;
}
