// What the code of ASan's own pass calls. Our pass turns most of it into other calls, but a file that clang has
// compiled by itself makes these, and tests the shadow inline.
#include "child/heap/heap.h"

// Frames poison their shadow inline, and call these for long runs.
#define SET_SHADOW(value)                                                                                              \
  EXPORT void __asan_set_shadow_##value(u8 *at, uptr count) { fast_set(at, 0x##value, count); }
#define EACH_SHADOW_VALUE(X) X(00) X(01) X(02) X(03) X(04) X(05) X(06) X(07) X(f1) X(f2) X(f3) X(f5) X(f8)
EACH_SHADOW_VALUE(SET_SHADOW)

EXPORT const uptr __asan_shadow_memory_dynamic_address = SHADOW_OFFSET;

// clang links a small part of its runtime into each shared library, and that refers to these.
EXPORT void *__sanitizer_internal_memcpy(void *to, const void *from, uptr size) { return fast_copy(to, from, size); }
EXPORT void *__sanitizer_internal_memmove(void *to, const void *from, uptr size) { return fast_copy(to, from, size); }
EXPORT void *__sanitizer_internal_memset(void *to, int value, uptr size) { return fast_set(to, value, size); }

COLD static void report_stock_access(uptr address, uptr size, u32 access, bool recoverable) {
  uptr bad = store_first_bad(address, address + size);
  report((struct bug_info){BUG_ACCESS, access, bad ? bad : address, size, .recoverable = recoverable});
}

__attribute__((noinline)) static void check_stock_access(uptr address, uptr size, u32 access, bool recoverable) {
  if (size && UNLIKELY(store_first_bad(address, address + size)))
    report_stock_access(address, size, access, recoverable);
}

// Each comes in three forms. The one for experiments has a last argument, which ASan ignores too.
#define FORMS(prefix, name, action, parameters, size, access)                                                          \
  EXPORT void prefix##name parameters { action(address, size, access, false); }                                        \
  EXPORT void prefix##exp_##name parameters __attribute__((alias(#prefix #name)));                                     \
  EXPORT void prefix##name##_noabort parameters { action(address, size, access, true); }
#define OF_SIZE(name, size, access)                                                                                    \
  FORMS(__asan_report_, name##size, report_stock_access, (uptr address), size, access)                                 \
  FORMS(__asan_, name##size, check_stock_access, (uptr address), size, access)
#define EACH_ACCESS_SIZE(X, name, access)                                                                              \
  X(name, 1, access) X(name, 2, access) X(name, 4, access) X(name, 8, access) X(name, 16, access)
#define OF_EACH_SIZE(name, access)                                                                                     \
  EACH_ACCESS_SIZE(OF_SIZE, name, access)                                                                              \
  FORMS(__asan_report_, name##_n, report_stock_access, (uptr address, uptr size), size, access)                        \
  FORMS(__asan_, name##N, check_stock_access, (uptr address, uptr size), size, access)
OF_EACH_SIZE(load, ACCESS_READ)
OF_EACH_SIZE(store, ACCESS_WRITE)
