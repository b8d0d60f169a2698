// FuZZan's case for the tree: it asks for 20 MB in large blocks, and hardly touches them.
#include "read_input.h"

int main(int argc, char **argv) {
  size_t size;
  unsigned char *bytes = read_input(argv[argc - 1], &size);
  for (size_t i = 0; i < 100; i++) {
    volatile unsigned char *volatile block = malloc(200000);
    block[0] = size ? bytes[i % size] : 0;
  }
  return size > 3;
}
