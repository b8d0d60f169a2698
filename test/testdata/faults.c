// Six faults that show as eight bugs, by the letter on stdin.
#include <stdio.h>
#include <stdlib.h>

#define APART __attribute__((noinline, disable_tail_calls)) static
static volatile int sink;

APART void *get_memory(size_t size) { return malloc(size); }
APART void fatal(void) { abort(); }

// One line, reached from two callers.
APART void put(volatile char *to) { to[8] = 1; }
APART void put_a(void) { put(malloc(8)); }
APART void put_b(void) { put(malloc(7)); }

// One block that is too small, used at two lines.
APART volatile char *make_table(void) { return malloc(4); }
APART void write_c(volatile char *table) { table[4] = 1; }
APART void read_d(volatile char *table) { sink = table[5]; }

// Two faults whose blocks come from one helper, and two that end in another.
APART void own_e(void) { ((volatile char *)get_memory(3))[3] = 1; }
APART void own_f(void) { ((volatile char *)get_memory(2))[2] = 1; }
APART void quit_g(void) { sink = 1, fatal(); }
APART void quit_h(void) { sink = 2, fatal(); }

int main(void) {
  static void (*const ways[])(void) = {put_a, put_b, 0, 0, own_e, own_f, quit_g, quit_h};
  unsigned way = getchar() - 'a';
  volatile char *table = make_table();
  if (way == 2)
    write_c(table);
  else if (way == 3)
    read_d(table);
  else if (way < 8)
    ways[way]();
  return 0;
}
