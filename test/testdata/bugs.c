// Bugs to triage, chosen by the first word of the input. The comments mark lines for the tests.
#include <assert.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static volatile uint64_t key = 0x1122334455667788;
char password[] = "sesame-open";

__attribute__((noinline)) static void poke(volatile char *block, const char *text) {
  if (strstr(text, "first"))
    block[8 + strlen(text) % 4] = 1; // first overflow
  if (strstr(text, "second"))
    block[9] = 2; // second overflow
}

int ping(int), pong(int);
__attribute__((noinline)) int ping(int n) { volatile char pad[100] = {0}; return pong(n + 1) + pad[n % 100]; }
__attribute__((noinline)) int pong(int n) { volatile char pad[50] = {0}; return ping(n + 1) + pad[n % 50]; }

__attribute__((noinline)) static void maybe_leave(const char *text) {
  if (strstr(text, "leave"))
    exit(0);
}

int main(int argc, char **argv) {
  char text[256] = "";
  FILE *file = argc > 1 ? fopen(argv[1], "r") : stdin;
  if (!file || !fread(text, 1, sizeof text - 1, file))
    return 2;
  maybe_leave(text); // always reached
  char *block = malloc(8); // after leaving
  poke(block, text);
  if (strstr(text, "recurse")) {
    volatile char *shift = __builtin_alloca(strlen(text) * 16);
    return ping(*shift = 0);
  }
  assert(!strstr(text, "assert")); // assertion
  uint64_t number;
  memcpy(&number, text, sizeof number);
  if (number == key && memcmp(text + 8, password, 11) == 0)
    abort(); // behind values that only CmpLog sees
  if ((uint32_t)number == 0x53504238 || __builtin_bswap32((uint32_t)number) == 0xcafed00d)
    puts("magic"); // behind a magic number
  // No comparison gives this word away.
  uint32_t hash = 0;
  for (int i = 0; i < 6; i++)
    hash = hash * 33 + (unsigned char)text[i];
  if (hash * 0x9e3779b1u == (((((((uint32_t)'z' * 33 + 'e') * 33 + 'b') * 33 + 'r') * 33 + 'a') * 33 + 's') * 0x9e3779b1u))
    *(volatile int *)0 = 0; // behind a hash
  free(block);
  return 0;
}
