// Each script here links a program p, which prints what its line "# prints:" says.
#include <stdio.h>
#include <stdlib.h>

// Prints, and overflows on request, which shows that the caller has its checks.
#define SHOW(...)                                                                                                      \
  do {                                                                                                                 \
    printf(__VA_ARGS__);                                                                                               \
    volatile char *volatile block = (char *)calloc(4, 1);                                                              \
    block[getenv("OVERFLOW") ? 4 : 0] = 1;                                                                             \
    free((void *)block);                                                                                               \
  } while (0)
