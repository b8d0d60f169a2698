// Inlines in several depths, and in pieces that the optimiser moves apart.
#include <stdio.h>
#include <stdlib.h>

struct reader {
  const char *at;
  int errors;
};

static int peek(struct reader *r) { return *r->at; }

static int take(struct reader *r, int wanted) {
  if (peek(r) != wanted)
    return 0;
  r->at++;
  return 1;
}

static long number(struct reader *r) {
  long value = 0;
  while (peek(r) >= '0' && peek(r) <= '9')
    value = value * 10 + *r->at++ - '0';
  return value;
}

static long sum(struct reader *r);

static long factor(struct reader *r) {
  if (!take(r, '('))
    return take(r, '-') ? -number(r) : number(r);
  long value = sum(r);
  if (__builtin_expect(!take(r, ')'), 0) && ++r->errors > 3)
    abort();
  return value;
}

static long product(struct reader *r) {
  long value = factor(r);
  while (take(r, '*'))
    value *= factor(r);
  return value;
}

static long sum(struct reader *r) {
  long value = product(r);
  while (take(r, '+'))
    value += product(r);
  return value;
}

long never_called(const char *text) { return product(&(struct reader){text}); }

int main(int argc, char **argv) {
  for (int i = 1; i < argc; i++)
    printf("%ld\n", sum(&(struct reader){argv[i]}));
}
