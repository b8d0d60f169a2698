// Reads the element of a library's constant table that stdin names.
#include <stdio.h>

int look_up(int index);

int main(void) {
  int index;
  return scanf("%d", &index) != 1 || look_up(index) < 0;
}
