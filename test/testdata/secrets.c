// A path and bugs that lie behind a hash, so that only a fuzzer that is given their words has them, and one bug that any finds.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline)) static
static volatile unsigned sink;

static uint32_t hash(const uint8_t *bytes, size_t size) {
  uint32_t sum = 5381;
  while (size--)
    sum = (sum ^ *bytes++) * 2654435761u + (sum >> 15);
  return sum;
}

#define BUG(name)                                                                                                      \
  APART void name(void) {                                                                                              \
    volatile char *block = malloc(8);                                                                                  \
    block[8] = 1;                                                                                                      \
  }
BUG(easy)
BUG(amber)
BUG(birch)
BUG(cedar)
BUG(dune)
BUG(ember)
BUG(fjord)
APART void hidden(void) { sink += 7; }
APART void spin(void) {
  for (;;)
    sink++;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static const struct {
    const char *word;
    void (*act)(void);
  } ways[] = {{"hidden", hidden}, {"birch", birch}, {"cedar", cedar}, {"dune", dune}, {"ember", ember}, {"fjord", fjord}, {"spin", spin},
#ifndef FIXED
              {"amber", amber}
#endif
  };
  // Each word follows a key, and neither is compared as it is.
  uint32_t sum = size > 7 ? hash(data, 7) ^ hash((const uint8_t *)"open-se", 7) : 1;
  for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
    if ((sum | (hash(data + 7, size > 7 ? size - 7 : 0) ^ hash((const uint8_t *)ways[i].word, strlen(ways[i].word)))) == 0)
      ways[i].act();
#ifndef HARD
  if (size > 1 && data[0] == '!')
    easy();
#endif
  return 0;
}

#ifndef HARNESS
int main(int argc, char **argv) {
  uint8_t bytes[32];
  FILE *file = fopen(argv[argc - 1], "r");
  return file ? LLVMFuzzerTestOneInput(bytes, fread(bytes, 1, sizeof bytes, file)) : 2;
}
#endif
