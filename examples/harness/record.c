// A library that reads records: 'R', a length, and that many bytes. It has a
// planted bug: it trusts the length.
#include <stddef.h>
#include <stdint.h>

int record_sum(const uint8_t *data, size_t size) {
  if (size < 2 || data[0] != 'R')
    return -1;
  int sum = 0;
  for (int i = 0; i < data[1]; i++)
    sum += data[2 + i];
  return sum;
}
