// Does as much work as its input asks for, so that a corpus can go from light to heavy.
#include "read_input.h"

int main(int argc, char **argv) {
  size_t size;
  unsigned char *bytes = read_input(argv[argc - 1], &size);
  unsigned hash = 0;
  for (size_t round = 0; size && round < bytes[0] * 100u; round++)
    for (size_t i = 0; i < size; i++)
      hash = hash * 31 + bytes[(i + hash) % size];
  printf("%u\n", hash);
  free(bytes);
  return 0;
}
