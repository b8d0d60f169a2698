// Does what its input says: "WORD NUMBER", from a file or stdin.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static volatile char sink, global[10];

static volatile char *allocate(size_t size) {
  volatile char *volatile block = malloc(size);
  if (!block)
    exit(7);
  return block;
}

int main(int argc, char **argv) {
  char word[16] = "";
  long number = 0;
  FILE *input = argc > 1 ? fopen(argv[1], "r") : stdin;
  if (!input || fscanf(input, "%15s %ld", word, &number) < 1)
    return 2;
#define IS(name) (strcmp(word, name) == 0)
  if (IS("work")) { // so many accesses
    volatile char *block = allocate(64);
    for (long i = 0; i < number; i++)
      block[i % 64] = 1;
  } else if (IS("index")) { // a bug that depends on a value alone
    sink = allocate(10)[number];
  } else if (IS("count")) { // the same, where an earlier input may have been
    return allocate(10)[number]++ & 63;
  } else if (IS("global")) {
    sink = global[number];
  } else if (IS("reserve") || IS("behind")) { // so many MiB, hardly touched
    volatile char *block = allocate(number << 20);
    block[(number << 20) - IS("reserve")] = 1;
  } else if (IS("hoard")) { // so many GiB, in pieces
    for (long i = 0; i < number * 4; i++)
      allocate(256 << 20)[0] = 1;
  } else if (IS("touch")) {
    for (long i = 0; i < number; i++)
      memset((char *)allocate(1 << 20), 1, 1 << 20);
  } else if (IS("churn")) { // so many MiB pass through the quarantine
    for (long i = 0; i < number * 16; i++)
      free((char *)allocate(1 << 16));
  } else if (IS("delete")) {
    unlink(argv[1]);
    sink = allocate(10)[number];
  } else if (IS("slowbug")) {
    usleep(number * 1000);
    sink = allocate(10)[10];
  } else if (IS("sleep")) {
    usleep(number * 1000);
  } else if (IS("bighang")) { // with so many MiB
    for (allocate(number << 20);;)
      sink = 1;
  } else if (IS("hang")) {
    if (number)
      fork();
    for (;;)
      sink = 1;
  } else if (IS("signal")) {
    raise((int)number);
  } else if (IS("leak")) {
    for (long i = 0; i < 10; i++)
      allocate(number);
  } else if (IS("echo")) {
    for (int c; (c = getc(input)) != EOF;)
      putchar(c);
    fprintf(stderr, "%d %s\n", argc, getenv("LD_BIND_NOW") ? "bound" : getenv("GREETING"));
  }
  return IS("exit") || IS("echo") ? (int)number : 0;
}
