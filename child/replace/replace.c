#include "child/replace/replace.h"

#include <dlfcn.h>

static void *find_original(const char *name) {
#ifdef STOCK
  u8 interceptor[64] = "__interceptor_";
  copy_text(interceptor + sizeof "__interceptor_" - 1, sizeof interceptor - sizeof "__interceptor_", name);
  void *function = dlsym(RTLD_DEFAULT, (char *)interceptor);
  if (function)
    return function;
#endif
  return next_default(name);
}

void *find_in_libc(const char *name) {
  void *function = find_original(name);
  if (!function)
    fail("cannot find a function that the program calls in this machine's libc: build it on this machine");
  return function;
}

void originals_start(void) {
  extern struct original __start_sanshift_originals[], __stop_sanshift_originals[];
  for (struct original *o = __start_sanshift_originals; o < __stop_sanshift_originals; o++)
    o->function = find_original(o->name);
  // Newer functions may be missing; the program must not inherit that error.
  while (dlerror()) {
  }
}
