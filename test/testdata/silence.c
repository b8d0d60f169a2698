// Bugs that are easy to lose. The input names one: on stdin, or in a file named within an argument.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void overflow(void) { ((volatile char *)malloc(8))[8] = 1; }

static void write_through_cut(volatile char *pointer, int is_signed) {
  volatile uint32_t handle = (uintptr_t)pointer;
  *(volatile char *)(is_signed ? (intptr_t)(int32_t)handle : (intptr_t)handle) = 1;
}

int main(int argc, char **argv) {
  char word[32] = "", *path = argc > 1 ? strchr(argv[1], '/') : NULL;
  volatile char local[8];
  if (path)
    path[strcspn(path, ":,")] = 0;
  if (getenv("NEEDS") && access(getenv("NEEDS"), R_OK) && !getenv("READS_FIRST"))
    return perror(getenv("NEEDS")), 4;
  if (getenv("WANTS_FILE") && !path)
    return fputs("usage: silence FILE\n", stderr), 5;
  FILE *input = path ? fopen(path, "r") : stdin;
  if (!input)
    return 2;
  fread(word, 1, sizeof word - 1, input);
  if (getenv("READS_FIRST"))
    return perror(getenv("NEEDS")), 4;
#define IS(name) (strcmp(word, name) == 0)
  if (IS("overflow")) {
    overflow();
  } else if (IS("null") || IS("nulls") || IS("refused")) {
    volatile size_t size = (size_t)1 << 46;
    volatile char *volatile block = NULL;
    for (int i = 0; i < (IS("nulls") ? 2000 : 1); i++)
      block = malloc(size);
    if (IS("refused"))
      overflow();
    *block = 1;
  } else if (IS("cut_small") || IS("cut_signed")) {
    write_through_cut(malloc(8), IS("cut_signed"));
  } else if (IS("cut_huge")) {
    write_through_cut(malloc(5 << 20), 0);
  } else if (IS("cut_stack")) {
    write_through_cut(local, 0);
  } else if (IS("detach") || IS("detach_twice") || IS("detach_in_time")) {
    if (fork())
      return usleep(IS("detach_in_time") ? 1000000 : 20000);
    setsid();
    if (IS("detach_twice") && fork())
      pause();
    usleep(IS("detach_in_time") ? 0 : 300000);
    overflow();
  } else if (IS("family")) {
    if (!fork() && !fork())
      setsid();
    pause();
  } else if (IS("nap")) {
    usleep(100000);
  } else if (IS("hog")) {
    for (int i = 0; i < 300; i++)
      for (volatile char *block = malloc(1 << 20), *at = block; at < block + (1 << 20); at += 4096)
        *at = 1;
  }
  return 0;
}
