// The first argument, or else the first word of stdin, names a piece of undefined behaviour.
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct Shape {
  virtual ~Shape() {}
};
struct Circle : Shape {
  int radius = 1;
};
struct Square : Shape {
  int side = 2;
};

volatile int large = INT_MAX, zero, sink;
volatile unsigned hash = UINT_MAX;

static inline void add() { sink = large + 1; }
__attribute__((noinline)) void shift() { sink = large << 4; }
__attribute__((noinline)) void takesLong(long) {}
__attribute__((noinline)) int forgets() {
  if (zero)
    return 1;
}

extern "C" const char *__ubsan_default_options() { return "exitcode=9"; }
extern "C" __attribute__((weak)) void __ubsan_get_current_report_data(const char **, const char **, const char **,
                                                                      unsigned *, unsigned *, char **);
extern "C" void __ubsan_on_report() {
  const char *kind, *message, *file;
  unsigned line, column;
  char *address;
  __ubsan_get_current_report_data(&kind, &message, &file, &line, &column, &address);
  dprintf(1, "told of %s in line %u\n", kind, line);
}

int main(int argc, char **argv) {
  char word[16] = "";
  const char *name = argc > 1 ? argv[1] : scanf("%15s", word) == 1 ? word : "";
  auto is = [&](const char *other) { return !strcmp(name, other); };
  hash = hash + is("wrap");
  for (int i = 0; i < 2 && is("add"); i++)
    add();
  if (is("shift"))
    shift();
  if (is("fatal"))
    sink = 1 / zero;
  if (is("return"))
    sink = forgets();
  if (is("function"))
    ((void (*volatile)(int))takesLong)(1);
  if (is("vptr")) {
    Shape *volatile shape = new Circle;
    sink = static_cast<Square *>(shape)->side;
    delete shape;
  }
  if (is("both")) {
    add();
    char *volatile block = (char *)malloc(4);
    block[4] = 1;
  }
  puts("ended");
}
