// A fuzzer of the program's own, which prints what the coverage of `parse` tells it. With PART, only that function.
#include <stdint.h>
#include <stdio.h>

#ifdef PART
int parse(const char *text, int number) { return number == 0x5eed ? text[0] + text[1] : 0; }
#else
int parse(const char *text, int number);
static int guards, hits, compared;

void __sanitizer_cov_trace_pc_guard_init(uint32_t *begin, uint32_t *end) { guards += end - begin; }
void __sanitizer_cov_trace_pc_guard(uint32_t *guard) { hits++; }
void __sanitizer_cov_trace_const_cmp4(uint32_t constant, uint32_t value) { compared = constant; }

int main(int argc, char **argv) {
  parse("a", 0x5eed);
  printf("guards: %d, hits: %d, compared: %x\n", guards, hits, compared);
}
#endif
