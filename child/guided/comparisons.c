// Has the emulator's plugin log what the program gives to memcmp and its like.
#include "child/libc/libc.h"

static void log_call(void *caller, const void *a, const void *b, uptr limit, bool is_text, bool matched) {
  if (!matched)
    HYPER(SERVICE_LOG_BYTES, caller, a, b, limit, is_text);
}

#define TEXT_HOOK(name)                                                                                                \
  void __sanitizer_weak_hook_##name(void *caller, const char *a, const char *b, int result) {                          \
    log_call(caller, a, b, NO_LIMIT, true, !result);                                                                   \
  }
#define BOUNDED_HOOK(name, is_text)                                                                                    \
  void __sanitizer_weak_hook_##name(void *caller, const void *a, const void *b, size_t n, int result) {                \
    log_call(caller, a, b, n, is_text, !result);                                                                       \
  }
// The fuzzer is to put the part where the text begins.
#define SEARCH_HOOK(name)                                                                                              \
  void __sanitizer_weak_hook_##name(void *caller, const char *text, const char *part, const char *result) {            \
    log_call(caller, text, part, text_size(part), true, result);                                                       \
  }

TEXT_HOOK(strcmp)
TEXT_HOOK(strcasecmp)
BOUNDED_HOOK(memcmp, false)
BOUNDED_HOOK(strncmp, true)
BOUNDED_HOOK(strncasecmp, true)
SEARCH_HOOK(strstr)
SEARCH_HOOK(strcasestr)

void __sanitizer_weak_hook_memmem(void *caller, const void *a, size_t n, const void *b, size_t m, void *result) {
  log_call(caller, a, b, smaller(n, m), false, result);
}
