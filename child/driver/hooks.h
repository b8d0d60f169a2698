// What the driver needs from above.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef int target(const uint8_t *data, size_t size);

// child/libfuzzer, or libFuzzer itself, defines this. It is null in a program that has neither.
__attribute__((weak)) int __sanshift_run_libfuzzer(int *argc, char ***argv, target *test);
