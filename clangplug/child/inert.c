// What a harness calls, as it behaves in the ordinary program: one input, from stdin.
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

static uint8_t buffer[1 << 20];
static uint32_t size;

__attribute__((weak)) int __afl_sharedmem_fuzzing;
uint8_t *__afl_fuzz_ptr;
uint32_t *__afl_fuzz_len = &size;

uint8_t *__sanshift_testcase(void) { return buffer; }

uint32_t __sanshift_testcase_size(void) {
  for (ssize_t got; (got = read(0, buffer + size, sizeof buffer - size)) > 0;)
    size += got;
  return size;
}

const uint8_t *__sanshift_input(size_t *unused) {
  (void)unused;
  return NULL;
}

void __afl_coverage_on(void) {}
void __afl_coverage_off(void) {}
void __afl_coverage_discard(void) {}
void __afl_coverage_skip(void) {}
void __afl_coverage_interesting(uint8_t value, uint32_t id) { (void)value, (void)id; }

#define UNALIGNED(bits)                                                                                                \
  uint##bits##_t __sanitizer_unaligned_load##bits(const void *from) {                                                  \
    uint##bits##_t value;                                                                                              \
    __builtin_memcpy(&value, from, sizeof value);                                                                      \
    return value;                                                                                                      \
  }                                                                                                                    \
  void __sanitizer_unaligned_store##bits(void *to, uint##bits##_t value) { __builtin_memcpy(to, &value, sizeof value); }
UNALIGNED(16)
UNALIGNED(32)
UNALIGNED(64)
