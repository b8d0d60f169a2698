// The input's first byte picks one of three bugs, each for another sanitizer.
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
  FILE *input = argc > 1 ? fopen(argv[1], "r") : stdin;
  volatile int *volatile numbers = malloc(2 * sizeof(int));
  numbers[0] = INT_MAX;
  puts("started");
  switch (getc(input)) {
  case 'h':
    numbers[2] = 1;
    break;
  case 'i':
    numbers[0] += argc;
    break;
  case 'u':
    if (numbers[1] == 7)
      puts("seven");
    break;
  case 's':
#if __has_feature(memory_sanitizer)
    usleep(300000);
#endif
    puts("slow under an oracle");
    break;
  }
  return 0;
}
