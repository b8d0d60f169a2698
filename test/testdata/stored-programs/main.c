// The input's first byte picks a bug. Each has another type, or lies in another kind of file.
#include <assert.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void in_archive(int bad), in_library(char *block, int at), in_foreign(char *block, int size);

volatile char table[8];
static int runs;

__attribute__((noinline)) int descend(int depth) {
  volatile char pad[200] = {0};
  return descend(depth + 1) + pad[depth % 200];
}

// Inside act this store would be merged with the others, and have no line for its id.
__attribute__((noinline)) void clear(volatile char *byte) { *byte = 0; }

__attribute__((noinline)) static void act(int kind, char *volatile block) {
  volatile char local[8] = "";
  volatile int past = 8, largest = INT_MAX;
  switch (kind) {
  case 'h':
    block[past] = 1;
    break;
  case 's':
    *(local + past) = 1;
    break;
  case 'g':
    *(table + past) = 1;
    break;
  case 'd':
    free(block);
    free(block);
    break;
  case 'n':
    clear((char *)(long)past);
    break;
  case 'r':
    descend(0);
    break;
  case 'i':
    largest += past;
    break;
  }
  assert(kind != 'a');
}

int main(int argc, char **argv) {
  FILE *input = fopen(argv[argc - 1], "r");
  if (!input)
    return 2;
  int kind = getc(input);
  if (kind > 127) // a path for the campaign to find
    puts("not ASCII");
  char *block = malloc(8);
  act(kind, block);
  in_archive(kind == 'u');
  in_library(block, kind == 'l' ? 8 : 7);
  in_foreign(block, kind == 'f' ? 9 : 8);
  free(block);
  // Any status but 0 means that an earlier input's state was kept.
  return runs++;
}
