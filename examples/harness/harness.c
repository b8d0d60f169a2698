// A libFuzzer harness for record.c.
#include <stddef.h>
#include <stdint.h>

int record_sum(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  record_sum(data, size);
  return 0;
}
