// Takes the place of a libc function.
#pragma once

#include "child/base/base.h"

// What a call would reach without us: libc's function, or a stock sanitizer's in front of it.
void *find_in_libc(const char *name);
// In a template, looks all originals up, so that no child has to.
void originals_start(void);

// symbols.c
void symbols_start(void);
// The next definition after ours in the libraries that the process began with, in its default version, or null. It is
// safe in a signal's handler.
void *next_definition(const char *name);

// memset and memmove with no checks. They are libc's own once libc_start has run, and simple loops before that.
extern void *(*fast_set)(void *, int, size_t), *(*fast_copy)(void *, const void *, size_t);

struct original {
  const char *name;
  void *function;
};
void *find_original(struct original *original);

// A checked program's link sees our definitions first. One that libc lacks would fool a configure script, and keep the
// program's own copy in an archive from being linked. A variant repeats a link that has settled both.
#define MAY_REPLACE_SINCE(glibc_minor) (!IS_ALONE || __GLIBC_PREREQ(2, glibc_minor))

// A program that defines such a function itself may pass calls on to the sanitizer's, as __interceptor_NAME.
#ifdef STOCK
#define ALSO_AS_INTERCEPTOR(name, symbol)
#else
#define ALSO_AS_INTERCEPTOR(name, symbol)                                                                              \
  REPLACEABLE __typeof__(replace_##name) __interceptor_##name __attribute__((alias(symbol)));
#endif

// libraries.def changes this for its own lines.
#define SYMBOL_PREFIX ""

// Defines a function of libc's that never calls the original.
#define DEFINE(type, name, parameters)                                                                                 \
  REPLACEABLE type replace_##name parameters __asm__(SYMBOL_PREFIX #name);                                             \
  ALSO_AS_INTERCEPTOR(name, SYMBOL_PREFIX #name)                                                                       \
  type replace_##name parameters

// Defines one that does, by REAL(name).
#define REPLACE(type, name, parameters)                                                                                \
  __attribute__((section("sanshift_originals"), used)) static struct original original_##name = {#name, 0};            \
  DEFINE(type, name, parameters)
#define REAL(name)                                                                                                     \
  ((__typeof__(replace_##name) *)(LIKELY(original_##name.function) ? original_##name.function                          \
                                                                   : find_original(&original_##name)))
