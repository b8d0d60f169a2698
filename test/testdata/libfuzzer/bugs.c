// An input of '!' and a bug's name has that bug, unless ONLY lists others. With BEHIND set, one that gets past the comparisons has.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define APART __attribute__((noinline))

int library_reads(const uint8_t *data, size_t size);

static const char *behind, *only;
static char *volatile kept;
static volatile int zero, sink;
static char table[8];

APART static char *make(size_t size) { return kept = malloc(size); }
APART static void drop(char *block) { free(block), zero = 0; }
APART static int peek(const char *at) { return *(const volatile char *)at; }
APART static void escape(void) {
  char local[8] = "local";
  kept = local;
}
APART static int descend(int depth) { return zero ? depth : descend(depth + 1) * 3 + descend(zero); }

APART static int commit(const char *name) {
#define IS(bug) (strncmp(name, bug, strlen(bug)) == 0 && (!only || strstr(only, bug)))
  char local[8] = "";
  if (IS("overflow"))
    return peek(make(8) + 8);
  if (IS("freed"))
    return drop(make(8)), peek(kept);
  if (IS("twice"))
    drop(make(8)), drop(kept);
  if (IS("stack"))
    return peek(local + 8 + zero);
  if (IS("global"))
    return peek(table + 8 + zero);
  if (IS("returned"))
    return escape(), peek(kept);
  if (IS("copy"))
    memcpy(make(8), name, 9 + zero);
  if (IS("search"))
    return strchr(memset(make(8), 'x', 8), zero + 'y') != 0;
  if (IS("print"))
    return snprintf(local, sizeof local, "%s.", (char *)memset(make(8), 'x', 8));
  if (IS("null"))
    return peek((char *)(long)zero);
  if (IS("divide"))
    return 7 * (int)strlen(name) / zero;
  if (IS("recurse"))
    return descend(0);
  if (IS("abort"))
    abort();
  if (IS("exit"))
    exit(0);
  if (IS("leak"))
    make(24), kept = 0;
  if (IS("request"))
    drop(make(3ul << 30));
  while (IS("hang"))
    sleep(1);
  for (int i = 0; IS("hoard") && i < 400; i++)
    memset(make(1 << 20), 1, 1 << 20), usleep(i > 250 ? 100000 : 0);
  // The block that one input frees is read by a later one.
  static char *stale;
  if (IS("later") && stale)
    return peek(stale);
  if (IS("later"))
    drop(stale = make(8));
  return 0;
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
  behind = getenv("BEHIND"), only = getenv("ONLY");
  return 0;
}

APART static int gets_past(const uint8_t *data, const char *text) {
  uint64_t wide;
  memcpy(&wide, data, sizeof wide);
  return wide == 0x1badd00dfeedc0de && memcmp(data + 8, "bytes!", 6 + zero) == 0 && strcmp(text + 14, "a string") == 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char text[32] = "";
  memcpy(text, data, size < sizeof text ? size : sizeof text - 1);
  if (behind)
    sink = size >= 16 && gets_past(data, text) ? commit(behind) : 0;
  else if (text[0] == 'L' && (!only || strstr(only, "library")))
    sink = library_reads(data, size);
  else if (text[0] == 'R')
    return -1;
  else if (text[0] == '!')
    sink = commit(text + 1);
  return 0;
}
