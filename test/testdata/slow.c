// A parser with one reason to be slow, which the first byte of its input picks.
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

static unsigned checksum(unsigned sum) {
  for (int i = 0; i < 1000000; i++)
    sum = sum * 31 + (sum >> 7);
  return sum;
}

__attribute__((noinline)) static int make_table(void) {
  volatile char *table = malloc(100 << 20);
  for (long at = 0; at < 100 << 20; at += 16384)
    table[at] = 1;
  return table[0];
}

int main(void) {
  switch (getchar()) {
  case 'h':
    return checksum(getchar()) & 1;
  case 'a':
    return make_table();
  case 'c':
    return setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0));
  }
}
