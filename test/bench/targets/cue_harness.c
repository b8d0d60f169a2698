// Parses a cue sheet.
#include "libcue.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char *text = strndup((const char *)data, size);
  Cd *disc = cue_parse_string(text);
  if (disc)
    cd_delete(disc);
  free(text);
  return 0;
}
