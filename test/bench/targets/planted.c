// A parser of tagged records, with six planted bugs that a plain build survives.
// Three lie on a path of their own, and three depend on a value alone.
#include "read_input.h"

#include <string.h>

static char labels[4][8];
static volatile int sink;

struct state {
  char *name, *cached;
  int *table;
};

static void record(struct state *s, int tag, const unsigned char *body, size_t size) {
  char line[16];
  switch (tag) {
  case 'N': // value: a long name overflows
    free(s->name);
    s->name = calloc(1, 17);
    memcpy(s->name, body, size % 24);
    break;
  case 'C': // path: the cache outlives its name
    s->cached = s->name;
    break;
  case 'U':
    if (s->cached)
      sink = s->cached[0];
    break;
  case 'T': // value: the index is one too generous
    sink = s->table[body[0] % 11];
    break;
  case 'L': // value: so is this one
    sink = labels[body[0] % 4][body[1] % 10];
    break;
  case 'E': // path: an escape takes two bytes
    for (size_t i = 0, at = 0; i < size && at < sizeof line; i++) {
      ((volatile char *)line)[at++] = (char)body[i];
      if (body[i] == '\\')
        ((volatile char *)line)[at++] = '\\';
    }
    break;
  case 'Z': // path: an empty record looks before the table
    if (size == 0)
      sink = s->table[-1];
    break;
  default:
    break;
  }
}

int main(int argc, char **argv) {
  size_t size;
  unsigned char *bytes = read_input(argv[argc - 1], &size);
  struct state s = {NULL, NULL, calloc(10, sizeof(int))};
  for (size_t at = 0; at + 4 <= size && at + 2 + bytes[at + 1] <= size; at += 2 + bytes[at + 1])
    record(&s, bytes[at], bytes + at + 2, bytes[at + 1]);
  return 0;
}
