// Its plugin is left to libFuzzer's counters alone, and has an overflow that only an oracle sees.
#include <stddef.h>
#include <stdint.h>

#ifdef PLUGIN
int steps(const uint8_t *data, size_t size) {
  static volatile int sum;
  if (size > 2 && (sum = 1, data[0] == 'a') && (sum = 2, data[1] == 'b') && (sum = 3, data[2] == 'c'))
    return 2;
  return 0;
}
#else
#include <dlfcn.h>

static int (*steps)(const uint8_t *, size_t);
static volatile int large = INT32_MAX;

int LLVMFuzzerInitialize(int *argc, char ***argv) {
  steps = dlsym(dlopen("./plugin.so", RTLD_NOW), "steps");
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  large += steps(data, size);
  return 0;
}
#endif
