#include <stdlib.h>

int main(int argc, char **argv) {
  volatile char *block = malloc(4);
  if (argc < 2)
    return 101;
  block[argv[1][0] == 'X' ? 4 : 0] = 1;
  return argv[1][0];
}
