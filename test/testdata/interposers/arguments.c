// Makes the program's argument from stdin: before libc starts, or with LATE just before main.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

typedef int entry(int, char **, char **);
static entry *program;
static char word[16], *made[] = {"program", word, 0};

static int late(int argc, char **argv, char **envp) { return read(0, word, sizeof word - 1) < 0 ? 100 : program(2, made, envp); }

int __libc_start_main(entry *main, int argc, char **argv, void *a, void *b, void *c, void *d) {
  int (*next)(entry *, int, char **, void *, void *, void *, void *) = dlsym(RTLD_NEXT, "__libc_start_main");
  program = main;
  if (getenv("LATE"))
    return next(late, argc, argv, a, b, c, d);
  return read(0, word, sizeof word - 1) < 0 ? 100 : next(main, 2, made, a, b, c, d);
}
