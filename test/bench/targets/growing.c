// A program that grows tenfold in one respect at a time. With -DLARGE it has ten
// times the functions and variables, of which an input still runs a hundred. The
// input says how many blocks to keep live, and -DEARLY=N keeps N more from before main.
#include "read_input.h"

#define TEN(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7) X(n##8) X(n##9)
#define HUNDRED(X, n)                                                                                                  \
  TEN(X, n##0)                                                                                                         \
  TEN(X, n##1) TEN(X, n##2) TEN(X, n##3) TEN(X, n##4) TEN(X, n##5) TEN(X, n##6) TEN(X, n##7) TEN(X, n##8) TEN(X, n##9)
#define THOUSAND(X, n)                                                                                                 \
  HUNDRED(X, n##0)                                                                                                     \
  HUNDRED(X, n##1)                                                                                                     \
  HUNDRED(X, n##2)                                                                                                     \
  HUNDRED(X, n##3) HUNDRED(X, n##4) HUNDRED(X, n##5) HUNDRED(X, n##6) HUNDRED(X, n##7) HUNDRED(X, n##8) HUNDRED(X, n##9)
#ifdef LARGE
#define EACH(X) THOUSAND(X, 10) THOUSAND(X, 11)
#else
#define EACH(X) HUNDRED(X, 100) HUNDRED(X, 101)
#endif

#define DEFINE(n)                                                                                                      \
  int table##n[16];                                                                                                    \
  static int step##n(const unsigned char *at) {                                                                        \
    if (at[0] > '5')                                                                                                   \
      table##n[at[1] % 16] += n;                                                                                       \
    else if (at[1] == n % 251)                                                                                         \
      puts(#n);                                                                                                        \
    return table##n[at[0] % 16];                                                                                       \
  }
#define NAME(n) step##n,
EACH(DEFINE)
static int (*const steps[])(const unsigned char *) = {EACH(NAME)};

static void **keep(long count) {
  void **last = NULL;
  for (long i = 0; i < count; i++) {
    void **block = (void **)malloc(48);
    *block = (void *)last;
    last = block;
  }
  return last;
}

void **kept_early, **kept;
#ifdef EARLY
__attribute__((constructor)) static void prepare(void) { kept_early = keep(EARLY); }
#endif

int main(int argc, char **argv) {
  size_t size;
  unsigned char *bytes = read_input(argv[argc - 1], &size);
  int sum = 0;
  for (size_t i = 0; i < 100; i++)
    sum += steps[i * (sizeof steps / sizeof *steps / 100)](bytes);
  kept = keep(strtol((const char *)bytes, NULL, 10));
  return sum == 1;
}
