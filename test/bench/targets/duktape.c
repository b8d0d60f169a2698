// Runs a JavaScript file, and prints its value.
#include "read_input.h"

#include <duktape.h>

int main(int argc, char **argv) {
  size_t size;
  unsigned char *source = read_input(argv[argc - 1], &size);
  duk_context *context = duk_create_heap_default();
  int failed = duk_peval_lstring(context, (const char *)source, size);
  puts(duk_safe_to_string(context, -1));
  duk_destroy_heap(context);
  free(source);
  return failed;
}
