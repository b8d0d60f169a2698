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

static void *find_at_start(const char *name) {
#ifdef STOCK
  u8 interceptor[64] = "__interceptor_";
  copy_text(interceptor + sizeof "__interceptor_" - 1, sizeof interceptor - sizeof "__interceptor_", name);
  void *function = dlsym(RTLD_DEFAULT, (char *)interceptor);
  if (function)
    return function;
#endif
  return next_definition(name);
}

// A library that is loaded by dlopen may be the only user of one of these, and RTLD_NEXT does not search it then. The
// one that has the function stays loaded.
static void *find_in_companions(const char *name) {
  static const char *const companions[] = {"libm.so.6", "libresolv.so.2", "librt.so.1", "libpthread.so.0"};
  for (uptr i = 0; i < COUNT_OF(companions); i++) {
    void *library = dlopen(companions[i], RTLD_LAZY), *function = library ? dlsym(library, name) : 0;
    if (function)
      return function;
    if (library)
      dlclose(library);
  }
  return 0;
}

COLD void *find_original(struct original *original) {
  if ((original->function = find_at_start(original->name)))
    return original->function;
  // This one is not kept, since its library may be unloaded.
  void *function = dlsym(RTLD_NEXT, original->name);
  if (function)
    return function;
  if (!(original->function = find_in_companions(original->name)))
    fail("cannot find a function that the program calls in this machine's libc: build it on this machine");
  return original->function;
}

void *find_in_libc(const char *name) { return find_original(&(struct original){name}); }

void originals_start(void) {
  symbols_start();
  // A checked program has no children to save the work, and calls few of them.
  if (IS_ALONE)
    return;
  extern struct original __start_sanshift_originals[], __stop_sanshift_originals[];
  for (struct original *o = __start_sanshift_originals; o < __stop_sanshift_originals; o++)
    o->function = find_at_start(o->name);
  // A stock sanitizer lacks some; the program must not inherit that error.
  while (dlerror()) {
  }
}
