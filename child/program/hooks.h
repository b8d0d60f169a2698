// What coverage and harnesses need from above.
#pragma once

#include "child/abi/types.h"

// child/compiled or a stock sanitizer defines these. Each is null in a variant that lacks it.
void __asan_poison_memory_region(uptr begin, uptr size) __attribute__((weak));
void __asan_unpoison_memory_region(uptr begin, uptr size) __attribute__((weak));
void __msan_unpoison(const void *begin, uptr size) __attribute__((weak));

// child/libfuzzer defines this. It takes the counters of a library that was not linked for that variant.
void libfuzzer_add_library(uptr begin, uptr end);
