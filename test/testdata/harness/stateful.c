// Its bugs take several inputs.
#include <stdint.h>
#include <stdlib.h>

static volatile char *session;
static int is_open;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size && data[0] == 'O' && !is_open) {
    session = malloc(8);
    is_open = 1;
  } else if (size && data[0] == 'C' && is_open) {
    free((void *)session);
    is_open = 0;
  } else if (size && data[0] == 'U' && session) {
    session[0] = 1;
  }
  return 0;
}
