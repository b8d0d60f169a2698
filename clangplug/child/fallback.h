// The fallbacks define AFL++'s functions where there is no runtime. A shared library cannot know whether an ordinary
// program or a variant will load it, so there each fallback first looks for the runtime's function.
#pragma once

#ifdef IN_LIBRARY
#define PREFER_VARIANT(name, ...)                                                                                      \
  extern __typeof__(name) __sanshift_for##name __attribute__((weak, visibility("default")));                           \
  if (__sanshift_for##name)                                                                                            \
  return __sanshift_for##name(__VA_ARGS__)
#else
#define PREFER_VARIANT(name, ...)
#endif
