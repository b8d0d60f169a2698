// A harness of each kind, to lie in a shared library. An X overflows.
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

static int ready;

static void test(const unsigned char *data, size_t size) {
  volatile char *block = malloc(4);
  if (!ready)
    exit(100);
  block[size && data[0] == 'X' ? 4 : 0] = 1;
  free((void *)block);
}

#ifdef HARNESS
int LLVMFuzzerInitialize(int *argc, char ***argv) { return !++ready; }
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) { return test(data, size), 0; }
#else
__AFL_FUZZ_INIT()

int ENTRY(void) {
  ready++;
  __AFL_INIT();
  unsigned char *data = __AFL_FUZZ_TESTCASE_BUF;
  while (__AFL_LOOP(1000))
    test(data, __AFL_FUZZ_TESTCASE_LEN);
  return 0;
}
#endif
