// An archive member of its own, so that a program may bring its own main.
#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerRunDriver(int *argc, char ***argv, int (*test)(const uint8_t *, size_t));

int main(int argc, char **argv) {
  // Static, so that MemorySanitizer takes them for initialised.
  static int count;
  static char **arguments;
  count = argc;
  arguments = argv;
  return LLVMFuzzerRunDriver(&count, &arguments, LLVMFuzzerTestOneInput);
}
