#include "child/replace/replace.h"

#include <dlfcn.h>

static void *slow_set(void *to, int value, size_t size) {
  set_bytes(to, value, size);
  return to;
}

static void *slow_copy(void *to, const void *from, size_t size) {
  if ((uptr)to - (uptr)from >= size)
    copy_bytes(to, from, size);
  else
    while (size--)
      ((volatile u8 *)to)[size] = ((const u8 *)from)[size];
  return to;
}

void *(*fast_set)(void *, int, size_t) = slow_set, *(*fast_copy)(void *, const void *, size_t) = slow_copy;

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
