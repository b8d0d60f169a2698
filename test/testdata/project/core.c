#include <stdlib.h>

char core_table[10];

// This runs before the program's own constructors.
__attribute__((constructor)) static void prepare(void) {
  volatile char local[10], *volatile block = malloc(10);
  local[(int)core_table[0]] = block[9] = 1;
  free((void *)block);
}

// 'h', 's' and 'g' overflow the heap, the stack and a global by one byte.
int core_touch(int place) {
  char local[10];
  volatile char *volatile memory = place == 's' ? local : place == 'g' ? core_table : malloc(10);
  memory[place == 'h' || place == 's' || place == 'g' ? 10 : 9] = 1;
  return place == 'x' ? 5 : 0;
}
