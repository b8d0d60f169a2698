// Reads one byte past a block, unless its input has an even number of bytes and begins with a bracket.
#include "read_input.h"

int main(int argc, char **argv) {
  size_t size;
  volatile unsigned char *bytes = read_input(argv[argc - 1], &size);
  size_t depth = 0, end = size % 2 == 0 && size && bytes[0] == '(' ? size : size + 1;
  for (size_t i = 0; i < end; i++)
    if (bytes[i] == '(')
      depth++;
  return depth > 3;
}
