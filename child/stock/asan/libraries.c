// Serves the checks of shared libraries from stock ASan's runtime.
#include "child/base/base.h"

void __asan_loadN(uptr address, uptr size);
void __asan_storeN(uptr address, uptr size);

EXPORT void __sanshift_check_for_library(uptr address, u32 how) {
  (how & CHECK_WRITE ? __asan_storeN : __asan_loadN)(address, how >> CHECK_SIZE_SHIFT);
}

static void *stock_shadow(uptr address) { return (void *)(address / GRANULE + SHADOW_OFFSET); }

EXPORT void __sanshift_paint(uptr begin, uptr value, uptr count) { set_bytes(stock_shadow(begin), value, count); }
EXPORT void __sanshift_mark(uptr begin, u64 values, uptr count) { copy_bytes(stock_shadow(begin), &values, count); }
