// What a harness calls does nothing special in an ordinary program. A shared
// library cannot know which it will be loaded by, so there each call looks for a variant first.
#pragma once

#ifdef IN_LIBRARY
#define PREFER_VARIANT(name, ...)                                                                                      \
  extern __typeof__(name) __sanshift_for##name __attribute__((weak, visibility("default")));                           \
  if (__sanshift_for##name)                                                                                            \
  return __sanshift_for##name(__VA_ARGS__)
#else
#define PREFER_VARIANT(name, ...)
#endif
