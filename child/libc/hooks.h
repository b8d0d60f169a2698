// What the replacements of libc's functions need from above.
#pragma once

#include "child/abi/types.h"

// child/start defines this. pthread_create calls it first.
void before_thread(void);

// child/leaks defines these. A thread's result is no leak until the thread is joined.
void leaks_keep_result(void *result);
void leaks_drop_result(uptr thread);
EXPORT void __lsan_disable(void);
EXPORT void __lsan_enable(void);

// child/compiled or emulator/child defines this. It unpoisons the stack below a live frame.
void __sanshift_clear_below(uptr sp);

// child/compiled defines these, and emulator/child has them do nothing. The first looks for a panic of Rust's in what
// the program writes to stderr. The second reports this input's, if that has led to the abort.
void panic_read_stderr(const u8 *text, uptr size);
void panic_report_at_abort(void);

// From these a fuzzer learns the strings that the program compares. libFuzzer or child/guided defines them, or a
// checked program may.
typedef void text_hook(void *caller, const char *a, const char *b, int result),
    bounded_hook(void *caller, const void *a, const void *b, size_t n, int result),
    search_hook(void *caller, const char *text, const char *part, const char *result);
text_hook __sanitizer_weak_hook_strcmp, __sanitizer_weak_hook_strcasecmp;
bounded_hook __sanitizer_weak_hook_memcmp, __sanitizer_weak_hook_strncmp, __sanitizer_weak_hook_strncasecmp;
search_hook __sanitizer_weak_hook_strstr, __sanitizer_weak_hook_strcasestr;
void __sanitizer_weak_hook_memmem(void *caller, const void *a, size_t n, const void *b, size_t m, void *result);
// child/libfuzzer defines these. The hooks are called only while the first is set, and each call lowers the second.
extern bool records_strings;
extern long string_credit;
