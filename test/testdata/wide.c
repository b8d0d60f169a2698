// Moves a long double by each way of addressing. The argument picks one, which then goes a byte too far.
#include <stdlib.h>

#define COPY(number, operand, setup)                                                                                   \
  __asm__ volatile(setup "; fldt " operand "; fstpt " operand                                                          \
                   :                                                                                                   \
                   : "D"(block + 22 + (bad == (number)))                                                               \
                   : "rax", "r9", "r12", "r13", "memory")

int main(int argc, char **argv) {
  int bad = argc > 1 ? atoi(argv[1]) : -1;
  char *block = calloc(32, 1);
  COPY(0, "(%%rax)", "mov %%rdi, %%rax");
  COPY(1, "-8(%%r13)", "lea 8(%%rdi), %%r13");
  COPY(2, "(%%r12)", "mov %%rdi, %%r12");
  COPY(3, "-4096(%%r9,%%r12,8)", "lea 4072(%%rdi), %%r9; mov $3, %%r12");
  COPY(4, "16(,%%r9,1)", "lea -16(%%rdi), %%r9");
  free(block);
}
