// Metadata must not outlive the memory that it describes.
#include "child/rewind/rewind.h"

#include <stdarg.h>

static void *mapped(void *begin, size_t size, int protection) {
  if (begin != MAP_FAILED && runtime_started) {
    store_mapped((uptr)begin, round_up((uptr)begin + size, PAGE));
    if (protection != PROT_NONE)
      store_forget((uptr)begin, round_up((uptr)begin + size, PAGE));
  }
  return begin;
}

static void unmapped(void *begin, size_t size) {
  if (runtime_started)
    store_forget((uptr)begin, round_up((uptr)begin + size, PAGE));
}

#define MAPS(name)                                                                                                     \
  REPLACE(void *, name, (void *address, size_t size, int protection, int flags, int fd, long offset)) {                \
    if (runtime_started && (flags & MAP_FIXED) && store_owns((struct range){(uptr)address, (uptr)address + size}))     \
      fail("has its shadow where the program maps memory at a fixed address: set SANSHIFT_STORE=token");               \
    return mapped(REAL(name)(address, size, protection, flags, fd, offset), size, protection);                         \
  }
MAPS(mmap)
MAPS(mmap64)

REPLACE(int, munmap, (void *begin, size_t size)) {
  // First, because another thread may get the same addresses at once.
  if ((uptr)begin % PAGE == 0 && (uptr)begin + size < USER_END &&
      !stays_mapped((struct range){(uptr)begin, (uptr)begin + size}))
    unmapped(begin, size);
  return REAL(munmap)(begin, size);
}

REPLACE(void *, mremap, (void *old, size_t old_size, size_t size, int flags, ...)) {
  va_list rest;
  va_start(rest, flags);
  void *wanted = flags & MREMAP_FIXED ? va_arg(rest, void *) : 0;
  va_end(rest);
  void *moved = REAL(mremap)(old, old_size, size, flags, wanted);
  if (moved != MAP_FAILED)
    unmapped(old, old_size);
  return mapped(moved, size, PROT_READ);
}
