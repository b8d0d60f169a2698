// Overflows that touch no redzone, and working code that looks like them. An input is a case's name and a number.
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
#define ZERO(size, to) memset(to, 0, size)
#define COPY(to, from, size) memcpy(to, from, size)

struct record {
  char name[16];
  int scores[4];
  struct {
    char tag[8];
    int kind;
  } parts[3];
  char buf2[8], rest[64];
  int admin;
};

struct record shared = {"x", {1}};
static int table[10], next_table[4000] = {1};
static char *early[9];
extern char declared[4];
static volatile long sink;

NOINLINE static void *hide(void *pointer) {
  __asm__ volatile("" : "+r"(pointer) : : "memory");
  return pointer;
}

NOINLINE static void poke(char *block, long at) { block[at] = 1; }
NOINLINE static void poke_far(char *block) { block[96] = 1; }

static char *letters(long count) {
  static char text[300];
  text[count] = 0;
  return memset(text, 'x', count);
}

__attribute__((constructor)) static void allocate_early(void) {
  for (int i = 0; i < 9; i++)
    early[i] = hide(malloc(24));
}

// Blocks of 32 bytes lie 48 apart.
static char *among(long count, long size) {
  static char *all[200001];
  for (long i = 0; i < count; i++)
    all[i] = hide(calloc(size, 1));
  return all[count * 3 / 4];
}

static void count_run(void) {
  FILE *log = getenv("RUNS") ? fopen(getenv("RUNS"), "a") : NULL;
  if (log)
    fputc('.', log), fclose(log);
}

#define CASE(word) if (!strcmp(name, #word))

static void run(const char *name, long n) {
  struct record local = {0}, *heap = hide(calloc(1, sizeof *heap));
  char text[16] = "", behind[4000] = "";
  hide(&local), hide(text), hide(behind), hide(table), hide(next_table);
  CASE(heap_field) heap->name[n] = 1;
  CASE(local_field) sink = local.scores[n];
  CASE(global_field) shared.name[n] = 1;
  CASE(global_store) *(shared.name + n) = 1;
  CASE(global_update) *(shared.name + (n)) |= 1;
  CASE(global_copy) memcpy(shared.name, letters(200), n);
  CASE(global_macro) COPY(shared.scores, letters(200), n);
  CASE(global_text) strcpy(shared.parts[1].tag, letters(n));
  CASE(global_whole) memcpy(&shared, letters(200), n), *((char *)&shared + n - 1) = 0, shared.admin = n, ZERO(shared.admin, &shared);
  CASE(numbered_field) heap->buf2[n] = 1;
  CASE(inner_field) heap->parts[n % 3].tag[n] = 1;
  CASE(print) (sprintf)(heap->name, "%ld%s", n % 10, letters(n - 1));
  CASE(unterminated) memset(heap, 'x', n), sink = strlen(heap->name);
  CASE(read) {
    int pair[2];
    sink = pipe(pair) + write(pair[1], letters(n), n) + read(pair[0], heap->name, 50) + close(pair[0]) + close(pair[1]);
  }
  CASE(into_redzone) memset(heap->rest, 0, n);
  CASE(local) text[n] = 1;
  CASE(global) sink = table[n];
  CASE(declared) sink = declared[n];
  CASE(block) poke(among(41, 32), n);
  CASE(block_literal) n ? poke_far(among(41, 32)) : poke_far(among(41, 100));
  CASE(block_of_many) poke(among(200000, 32), n);
  CASE(block_huge) poke(among(9, 1 << 20), n);
  CASE(block_early) poke(early[4], n);
  CASE(block_by_kernel) {
    FILE *zeros = fopen("/dev/zero", "r");
    sink = read(fileno(zeros), among(41, 32) + n, 4) + fclose(zeros);
  }
  CASE(after_many_origins) {
    for (int i = 0; i < 3000; i++) {
      struct record *fresh = hide(malloc(sizeof *fresh));
      sink = (uintptr_t)hide(early) - (uintptr_t)fresh->name;
    }
    sink = table[n];
  }
  CASE(between_blocks) {
    char *from = among(41, 32), *to = hide(malloc(3000));
    count_run();
    poke(from, (int)(to - from));
    free(to);
  }
  hide(&local), hide(text);
  free(heap);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char line[64] = "", name[64] = "";
  long number = 0;
  memcpy(line, data, size < 63 ? size : 63);
  if (sscanf(line, "%63s %ld", name, &number) == 2)
    run(name, number);
  return 0;
}

#ifndef HARNESS
int main(void) {
  uint8_t line[64];
  return LLVMFuzzerTestOneInput(line, fread(line, 1, sizeof line, stdin));
}
#endif

const char *__asan_default_options(void) { return "detect_leaks=0"; }
