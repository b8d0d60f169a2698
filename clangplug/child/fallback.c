// AFL++'s functions for harnesses, as they behave in the ordinary program: there is one input, from stdin.
#include "clangplug/child/fallback.h"

#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

static uint8_t buffer[1 << 20];
static uint32_t size;

uint8_t *__sanshift_testcase(void) {
  PREFER_VARIANT(__sanshift_testcase);
  return buffer;
}

uint32_t __sanshift_testcase_size(void) {
  PREFER_VARIANT(__sanshift_testcase_size);
  for (ssize_t got; (got = read(0, buffer + size, sizeof buffer - size)) > 0;)
    size += got;
  return size;
}

void __afl_coverage_on(void) { PREFER_VARIANT(__afl_coverage_on); }
void __afl_coverage_off(void) { PREFER_VARIANT(__afl_coverage_off); }
void __afl_coverage_discard(void) { PREFER_VARIANT(__afl_coverage_discard); }
void __afl_coverage_skip(void) { PREFER_VARIANT(__afl_coverage_skip); }
void __afl_coverage_interesting(uint8_t value, uint32_t id) {
  PREFER_VARIANT(__afl_coverage_interesting, value, id);
  (void)value, (void)id;
}

#ifndef IN_LIBRARY
__attribute__((weak)) int __afl_sharedmem_fuzzing;
uint8_t *__afl_fuzz_ptr;
uint32_t *__afl_fuzz_len = &size;

const uint8_t *__sanshift_input(size_t *unused) {
  (void)unused;
  return NULL;
}
#endif

#define UNALIGNED(bits)                                                                                                \
  __attribute__((weak)) uint##bits##_t __sanitizer_unaligned_load##bits(const void *from) {                            \
    uint##bits##_t value;                                                                                              \
    __builtin_memcpy(&value, from, sizeof value);                                                                      \
    return value;                                                                                                      \
  }                                                                                                                    \
  __attribute__((weak)) void __sanitizer_unaligned_store##bits(void *to, uint##bits##_t value) {                       \
    __builtin_memcpy(to, &value, sizeof value);                                                                        \
  }
UNALIGNED(16)
UNALIGNED(32)
UNALIGNED(64)
