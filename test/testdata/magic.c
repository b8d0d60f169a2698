// An overflow behind a string of 8 bytes, and two numbers of 4.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef IN_THE_OPEN
#define KEY 0
#else
static volatile uint32_t key = 0x15;
#define KEY key
#endif

int main(int argc, char **argv) {
  static volatile size_t eight = 8;
  char input[64] = "", magic[9] = "";
  FILE *file = argc > 1 ? fopen(argv[1], "r") : stdin;
  if (!file || fread(input, 1, sizeof input, file) < 20)
    return 1;
  for (size_t i = 0; i < eight; i++)
    magic[i] = "SESAME!?"[i] ^ KEY;
  if (memcmp(input, magic, eight) != 0)
    return 0;
  uint32_t number, last;
  memcpy(&number, input + 8, sizeof number);
  memcpy(&last, input + 12, sizeof last);
  if (number != 0x5eedf00d + KEY * 0x01010101)
    return 0;
  puts("nearly");
  if (last == 0x04030201 + KEY * 0x03050709)
    puts(memset(malloc(eight - 1), 0, eight));
  return 0;
}
