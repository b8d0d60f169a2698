// A program may define these hooks of comparisons, and may call them whether it does or not.
#include "child/libc/hooks.h"

#if !defined(LIBFUZZER) && !defined(GUIDED)
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wunused-parameter"
#define DEFAULT_HOOK(name, ...)                                                                                        \
  REPLACEABLE void __sanitizer_weak_hook_##name(void *caller, __VA_ARGS__) {}
DEFAULT_HOOK(memcmp, const void *a, const void *b, size_t n, int result)
DEFAULT_HOOK(strncmp, const void *a, const void *b, size_t n, int result)
DEFAULT_HOOK(strncasecmp, const void *a, const void *b, size_t n, int result)
DEFAULT_HOOK(strcmp, const char *a, const char *b, int result)
DEFAULT_HOOK(strcasecmp, const char *a, const char *b, int result)
DEFAULT_HOOK(strstr, const char *text, const char *part, const char *result)
DEFAULT_HOOK(strcasestr, const char *text, const char *part, const char *result)
DEFAULT_HOOK(memmem, const void *a, size_t n, const void *b, size_t m, void *result)
#pragma clang diagnostic pop
#endif
