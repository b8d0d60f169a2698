// Prints the first line of a file. It has two planted bugs: a line that begins
// with '#' leaks, and one that begins with '!' is read from a dead stack frame.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *shown;

static void shout(const char *text) {
  char loud[40];
  snprintf(loud, sizeof loud, "%s!", text);
  shown = loud;
}

int main(int argc, char **argv) {
  char line[32] = "";
  FILE *file = argc > 1 ? fopen(argv[1], "r") : stdin;
  if (!file || !fgets(line, sizeof line, file))
    return 1;
  char *note = strdup(line);
  if (note[0] == '#')
    return 0;
  shown = note;
  if (note[0] == '!')
    shout(note + 1);
  puts(shown);
  free(note);
  return 0;
}
