// The overflow that `sanshift doctor` plants. It is compiled and instrumented as
// the program's own code is, and so tests the pass, the allocator and the store.
#include <stdlib.h>

void __sanshift_self_test(unsigned index) {
  volatile char *volatile block = malloc(16);
  block[index] = 1;
  free((void *)block);
}
