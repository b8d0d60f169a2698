// Greets whoever a "NAME=..." file names. It has a planted bug: the copy leaves
// no room for the terminator. malloc's padding hides that from a plain build.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char *copy_name(const char *name, size_t length) {
  char *copy = malloc(length < 12 ? length + 1 : length);
  memcpy(copy, name, length);
  copy[length] = '\0';
  return copy;
}

int main(int argc, char **argv) {
  char line[22] = "";
  FILE *file = argc > 1 ? fopen(argv[1], "r") : stdin;
  if (!file || !fgets(line, sizeof line, file) || strncmp(line, "NAME=", 5) != 0) {
    fputs("expected NAME=...\n", stderr);
    return 1;
  }
  char *name = copy_name(line + 5, strcspn(line + 5, "\n"));
  printf("Hello, %s\n", name);
  free(name);
  return 0;
}
