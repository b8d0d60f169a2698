// Takes the place of a libc function.
#pragma once

#include "child/base/base.h"

// What a call would reach without us: libc's function, or a stock sanitizer's in front of it.
void *find_in_libc(const char *name);
// The default version of the next definition after ours, or null.
void *next_default(const char *name);
// Looks all originals up, so that no child has to.
void originals_start(void);

// memset and memmove with no checks. They are libc's own once libc_start has run, and simple loops before that.
extern void *(*fast_set)(void *, int, size_t), *(*fast_copy)(void *, const void *, size_t);

struct original {
  const char *name;
  void *function;
};

// A program that defines such a function itself may pass calls on to the sanitizer's, as __interceptor_NAME.
#ifdef STOCK
#define ALSO_AS_INTERCEPTOR(name)
#else
#define ALSO_AS_INTERCEPTOR(name)                                                                                      \
  REPLACEABLE __typeof__(replace_##name) __interceptor_##name __attribute__((alias(#name)));
#endif

// Defines a function of libc's that never calls the original.
#define DEFINE(type, name, parameters)                                                                                 \
  REPLACEABLE type replace_##name parameters __asm__(#name);                                                           \
  ALSO_AS_INTERCEPTOR(name)                                                                                            \
  type replace_##name parameters

// Defines one that does, by REAL(name).
#define REPLACE(type, name, parameters)                                                                                \
  __attribute__((section("sanshift_originals"), used)) static struct original original_##name = {#name, 0};            \
  DEFINE(type, name, parameters)
#define REAL(name)                                                                                                     \
  ((__typeof__(replace_##name) *)(LIKELY(original_##name.function) ? original_##name.function : find_in_libc(#name)))
