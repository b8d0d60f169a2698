// The words in which libc.def and the format checks say what a call touches.
#pragma once

#include "child/heap/runtime.h"
#include "child/replace/replace.h"

#include <stdarg.h>
#include <wchar.h>

// The length of a string of `unit`-byte characters, up to a limit. Checks nothing.
uptr text_length(const void *text, uptr unit, uptr limit);
#define NO_LIMIT (~0ul >> 4)

// The bytes that reading a string touches: the terminator too, if it is within the limit.
INLINE uptr text_bytes(const void *text, uptr unit, uptr limit) {
  return smaller(text_length(text, unit, limit) + 1, limit) * unit;
}

// How much a call wrote is often known only afterwards, when an in-band store
// has lost its poison. So that store looks first, at up to `limit` bytes.
struct output {
  uptr begin, first_bad;
};
struct output watch_output(const void *begin, uptr limit);
void check_output(const char *function, struct output output, uptr written);

// A fuzzer makes words for its inputs of what these functions are given. libFuzzer defines them, or the folder guided.
typedef void text_hook(void *caller, const char *a, const char *b, int result),
    bounded_hook(void *caller, const void *a, const void *b, size_t n, int result),
    search_hook(void *caller, const char *text, const char *part, const char *result);
text_hook __sanitizer_weak_hook_strcmp, __sanitizer_weak_hook_strcasecmp;
bounded_hook __sanitizer_weak_hook_memcmp, __sanitizer_weak_hook_strncmp, __sanitizer_weak_hook_strncasecmp;
search_hook __sanitizer_weak_hook_strstr, __sanitizer_weak_hook_strcasestr;
void __sanitizer_weak_hook_memmem(void *caller, const void *a, size_t n, const void *b, size_t m, void *result);

// Both leave the arguments as they are.
void check_print_arguments(const char *function, const void *format, uptr unit, va_list arguments);

struct scan {
  uptr count;
  struct scan_target {
    struct output output;
    uptr size; // of the value, or of one character of a string
    bool is_text, counts;
  } targets[32];
};
void watch_scan(const char *function, struct scan *scan, const void *format, uptr unit, va_list arguments);
void check_scan(const char *function, const struct scan *scan, int assigned);
