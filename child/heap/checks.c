// The checks that instrumented code and the libc replacements call.
#include "child/heap/heap.h"

KEEPS_REGISTERS COLD static void report_instruction(uptr address, u32 how) {
  uptr size = how >> CHECK_SIZE_SHIFT, bad = store_first_bad(address, address + size);
  report((struct bug_info){BUG_ACCESS, how & CHECK_WRITE ? ACCESS_WRITE : ACCESS_READ, bad ? bad : address, size,
                           .other = address, .recoverable = how & CHECK_RECOVER});
}

KEEPS_REGISTERS EXPORT void __sanshift_check(uptr address, u32 how) {
  COUNT(accesses);
  if (UNLIKELY(store_first_bad(address, address + (how >> CHECK_SIZE_SHIFT))))
    report_instruction(address, how);
}

COLD void die_of_instruction(uptr address, u32 how) {
  for (;;)
    report_instruction(address, how);
}

EXPORT void __sanshift_check_for_library(uptr address, u32 how) { __sanshift_check(address, how); }

void report_access(const char *function, uptr bad, uptr size, u32 access) {
  access = access == ACCESS_TEXT ? ACCESS_READ : access;
  report((struct bug_info){BUG_ACCESS, access, bad, size, .function = function, .recoverable = true});
}

// Most of a freed huge chunk, and all that lies around a live one, is unmapped and not poisoned. That stops the
// program, but a system call would just fail.
COLD static bool is_hidden_heap(uptr address) {
  struct allocation a;
  lock(&heap_lock);
  bool is_outside = huge_find(address, &a) && (a.freed || address - a.begin >= a.size);
  unlock(&heap_lock);
  return is_outside && !readable(round_down(address, GRANULE));
}

void check_mapped(const char *function, const void *pointer, uptr size, u32 access) {
  if (UNLIKELY(holds((struct range){heap.huge_floor, heap.end}, (uptr)pointer)) && size &&
      is_hidden_heap((uptr)pointer))
    report_access(function, (uptr)pointer, size, access);
}

__attribute__((noinline)) static void check_fully(const char *function, const void *pointer, uptr size, u32 access) {
  uptr begin = (uptr)pointer;
  if (!size || UNLIKELY(!runtime_started))
    return;
  if (UNLIKELY(begin + size < begin || (long)size < 0)) {
    report((struct bug_info){BUG_NEGATIVE_SIZE, access, begin, size, .function = function});
    return;
  }
  uptr bad = store_first_bad(begin, begin + size);
  if (UNLIKELY(bad))
    report_access(function, bad, access == ACCESS_TEXT && bad > begin ? bad + 1 - begin : size, access);
}

INLINE bool passes_at_once(const void *pointer, uptr size) {
  COUNT(accesses);
  return LIKELY(runtime_started && store_is_plainly_clean((uptr)pointer, size));
}

// For memory that the process itself is about to touch, and so will fault on.
__attribute__((always_inline)) void check_touched(const char *function, const void *pointer, uptr size, u32 access) {
  if (size && !passes_at_once(pointer, size))
    check_fully(function, pointer, size, access);
}

void check_range(const char *function, const void *pointer, uptr size, u32 access) {
  if ((long)size > 0)
    check_mapped(function, pointer, size, access);
  check_touched(function, pointer, size, access);
}

void check_overlap(const char *function, const void *a, uptr a_size, const void *b, uptr b_size) {
  if (UNLIKELY((uptr)a < (uptr)b + b_size && (uptr)b < (uptr)a + a_size && a_size && b_size))
    report((struct bug_info){BUG_OVERLAP, .address = (uptr)a, .size = a_size, .other = (uptr)b, .other2 = b_size,
                             .function = function, .recoverable = true});
}

INLINE void expect_writes(const void *to, uptr size) {
  if (UNLIKELY(size >= 2 * LARGE_PAGE))
    pages_expect_writes((struct range){(uptr)to, (uptr)to + size});
}

// This is a function of its own, so that the fast path needs no frame.
__attribute__((noinline)) static void *copy_after_checks(void *to, const void *from, uptr size, bool may_overlap) {
  const char *function = may_overlap ? "memmove" : "memcpy";
  // Compilers assign a struct to itself with memcpy.
  if (!may_overlap && to != from)
    check_overlap(function, to, size, from, size);
  check_fully(function, from, size, ACCESS_READ);
  check_fully(function, to, size, ACCESS_WRITE);
  expect_writes(to, size);
  return fast_copy(to, from, size);
}

#define MOVE_ENDS(type, to, from, size)                                                                                \
  do {                                                                                                                 \
    type first, last;                                                                                                  \
    __builtin_memcpy(&first, from, sizeof first);                                                                      \
    __builtin_memcpy(&last, (from) + (size) - sizeof last, sizeof last);                                               \
    __builtin_memcpy(to, &first, sizeof first);                                                                        \
    __builtin_memcpy((to) + (size) - sizeof last, &last, sizeof last);                                                 \
  } while (0)

// Most copies are too short to be worth a call.
INLINE void *move(u8 *to, const u8 *from, uptr size) {
  if (size > 16)
    return fast_copy(to, from, size);
  if (size >= 8)
    MOVE_ENDS(u64, to, from, size);
  else if (size >= 4)
    MOVE_ENDS(u32, to, from, size);
  else if (size >= 2)
    MOVE_ENDS(unsigned short, to, from, size);
  else
    *to = *from;
  return to;
}

INLINE void *copy_checked(void *to, const void *from, uptr size, bool may_overlap) {
  bool apart = may_overlap || ((uptr)to - (uptr)from >= size && (uptr)from - (uptr)to >= size);
  bool reads = size && passes_at_once(from, size), writes = size && passes_at_once(to, size);
  if (reads && writes && apart)
    return move(to, from, size);
  return copy_after_checks(to, from, size, may_overlap);
}

EXPORT void *__asan_memcpy(void *to, const void *from, uptr size) { return copy_checked(to, from, size, false); }
EXPORT void *__asan_memmove(void *to, const void *from, uptr size) { return copy_checked(to, from, size, true); }

EXPORT void *__asan_memset(void *to, int value, uptr size) {
  check_touched("memset", to, size, ACCESS_WRITE);
  expect_writes(to, size);
  return fast_set(to, value, size);
}
