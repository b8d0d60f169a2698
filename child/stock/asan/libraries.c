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

extern int __asan_option_detect_stack_use_after_return;
#define DECLARE_CLASS(class)                                                                                           \
  uptr __asan_stack_malloc_##class(uptr size);                                                                         \
  void __asan_stack_free_##class(uptr frame, uptr size);
EACH_FRAME_CLASS(DECLARE_CLASS)
#define TAKER(class) __asan_stack_malloc_##class,
#define GIVER(class) __asan_stack_free_##class,

EXPORT int __sanshift_for_fake_frames(void) { return __asan_option_detect_stack_use_after_return; }

EXPORT uptr __sanshift_for_frame(uptr class, uptr size) {
  static uptr (*const takers[])(uptr) = {EACH_FRAME_CLASS(TAKER)};
  return takers[class](size);
}

EXPORT void __sanshift_for_return(uptr class, uptr frame, uptr size) {
  static void (*const givers[])(uptr, uptr) = {EACH_FRAME_CLASS(GIVER)};
  givers[class](frame, size);
}
