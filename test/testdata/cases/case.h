// A case is a function with a bad and a good twin. `bad` is 1 or 0, and opaque
// to the optimiser. The bug's name is the one that ASan gives it; a leading "+"
// marks a bug that ASan may miss and we must not.
#pragma once
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct test_case {
  const char *name, *bug;
  void (*run)(int bad);
};

// The cases are gathered in a named section, where redzones would break the table.
#define CASE(name, bug)                                                                                                \
  static void run_##name(int bad);                                                                                     \
  __attribute__((section("test_cases"), used, aligned(sizeof(void *)))) static const struct test_case case_##name = {#name, bug, run_##name}; \
  static void run_##name(int bad)

#ifdef __cplusplus
extern "C" {
#endif
// These are in another file, so the optimiser can assume nothing of them.
void *hide(const volatile void *pointer);
size_t n(size_t number);
void use(long value);
// A heap block of exactly `size` bytes, all 'a' and so not terminated.
char *block(size_t size);
// A heap string of `size` bytes, whose terminator the bad twin lacks.
char *text(size_t size, int bad);
// A stream or descriptor from which this can be read.
FILE *stream_of(const char *content);
int descriptor_of(const char *content);
#ifdef __cplusplus
}
#endif

#define READ(pointer, index) use(((volatile char *)hide(pointer))[n(index)])
#define WRITE(pointer, index) (((volatile char *)hide(pointer))[n(index)] = 1)
#define NOINLINE __attribute__((noinline))
