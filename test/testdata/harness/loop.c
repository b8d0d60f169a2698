// The same by AFL++'s macros. It exits with the number of inputs that it has run.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

__AFL_FUZZ_INIT();

int main(void) {
  fputs("set up\n", stderr);
  __AFL_INIT();
  volatile unsigned char *data = __AFL_FUZZ_TESTCASE_BUF;
  int inputs = 0;
  while (__AFL_LOOP(5)) {
    int size = __AFL_FUZZ_TESTCASE_LEN;
    inputs += size && data[0] == '!' ? data[size] : 1;
  }
  return inputs;
}
