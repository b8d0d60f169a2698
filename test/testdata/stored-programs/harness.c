#include <stdio.h>
#include <stdlib.h>

void in_foreign(char *block, int size);

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  char *volatile block = malloc(8);
  if (size > 0 && data[0] == 'm' && block[1] == 7)
    puts("seven");
  in_foreign(block, size > 0 && data[0] == 'f' ? 9 : 8);
  free(block);
  return size > 0 && data[0] == 'h' && data[size] == 7;
}
