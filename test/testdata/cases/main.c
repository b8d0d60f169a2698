// Lists the cases, or runs the one that the input file names: "NAME 1" for the bad twin.
#include "case.h"

extern const struct test_case __start_test_cases[], __stop_test_cases[];

void *hide(const volatile void *pointer) { return (void *)pointer; }
size_t n(size_t number) { return number; }
void use(long value) { (void)value; }
char *block(size_t size) { return memset(malloc(size), 'a', size); }

char *text(size_t size, int bad) {
  char *result = block(size);
  result[size - 1] = bad ? 'a' : 0;
  return result;
}

int descriptor_of(const char *content) {
  int ends[2];
  if (pipe(ends) || write(ends[1], content, strlen(content)) < 0)
    exit(2);
  close(ends[1]);
  return ends[0];
}

FILE *stream_of(const char *content) { return fdopen(descriptor_of(content), "r"); }

int main(int argc, char **argv) {
  char name[64] = "";
  int bad = 0;
  if (argc > 1 && fscanf(fopen(argv[1], "r"), "%63s %d", name, &bad) != 2)
    return 2;
  for (const struct test_case *c = __start_test_cases; c < __stop_test_cases; c++) {
    if (argc == 1) {
      printf("%s %s\n", c->name, c->bug);
    } else if (strcmp(c->name, name) == 0) {
      c->run(bad);
      return 0;
    }
  }
  return argc == 1 ? 0 : 2;
}
