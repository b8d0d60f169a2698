#include <stdint.h>
#include <string.h>

int library_reads(const uint8_t *data, size_t size) {
  uint32_t word = 0;
  if (size >= 5)
    memcpy(&word, data + 1, sizeof word);
  return word == 0x21626921 ? data[size] : 0;
}
