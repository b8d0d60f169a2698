// Takes the place of a libc function.
#pragma once

#include "child/heap/runtime.h"

void *find_in_libc(const char *name);

// Defines our replacement of a libc function, which REAL(name) reaches.
// The original is looked up at the start, so that no worker has to.
struct original {
  const char *name;
  void *function;
};
#define REPLACE(type, name, parameters)                                                                                \
  __attribute__((section("sanshift_originals"), used)) static struct original original_##name = {#name, 0};            \
  REPLACEABLE type replace_##name parameters __asm__(#name);                                                           \
  type replace_##name parameters
#define REAL(name)                                                                                                     \
  ((__typeof__(replace_##name) *)(LIKELY(original_##name.function) ? original_##name.function : find_in_libc(#name)))
