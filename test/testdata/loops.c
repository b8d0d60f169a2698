// Walks over a block in one of many ways: "SHAPE COUNT SHORT". The block lacks SHORT of its COUNT elements.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define SHAPE(name, type, ...)                                                                                         \
  __attribute__((noinline)) static long name(long count, long lacking) {                                               \
    type *volatile hidden = calloc(count - lacking, sizeof(type));                                                     \
    type *p = hidden;                                                                                                  \
    long sum = 1;                                                                                                      \
    __VA_ARGS__;                                                                                                       \
    return sum;                                                                                                        \
  }

typedef struct {
  long key;
  char flag, rest[7];
} pair;

SHAPE(vectorised, int, for (long i = 0; i < count; i++) sum += p[i])
SHAPE(chained, uint8_t, for (int i = 1; i < (int)count; i++) p[i] = p[i - 1] * 3 + 1)
SHAPE(inclusive, short, for (long i = 0; i <= count - 1; i++) sum = sum * 3 + p[i])
SHAPE(downwards, long, for (long i = count; i-- > 0;) sum = sum * 3 + p[i])
SHAPE(underneath, long, for (long i = count - lacking; i-- > -lacking;) sum = sum * 3 + p[i])
SHAPE(pointers, int, for (int *at = p; at < p + count; at++) sum = sum * 3 + *at)
SHAPE(strided, char, for (long i = (count - 1) % 3; i < count; i += 3) sum = sum * 3 + p[i])
SHAPE(fields, pair, for (pair *at = p; at != p + count; at++) at->flag = sum = sum * 3 + at->key)
SHAPE(branching, uint8_t, for (long i = 0; i < count; i++) if ((sum = sum * 3 + p[i]) & 4) p[i / 2] = 1)
SHAPE(nested, int, for (int round = 0; round < 3; round++) for (long i = 0; i < count; i++) sum = sum * 3 + p[i]++)

int main(int argc, char **argv) {
  static long (*const shapes[])(long, long) = {vectorised, chained, inclusive, downwards, underneath,
                                               pointers,   strided, fields,    branching, nested};
  long shape, count, lacking;
  if (fscanf(fopen(argv[1], "r"), "%ld %ld %ld", &shape, &count, &lacking) != 3)
    return 100;
  return shapes[shape](count, lacking) & 63;
}
