// What a checked program has in the place of a parent. README.md has the design.
#pragma once

#include "child/heap/heap.h"

// options.c
// Set as soon as the loader passes it. Before that, variables are read from /proc.
extern char **first_environment;
// The lists as they were at the start, the program's built-in one first.
extern const char *address_options[2], *leak_options[2];
// What __asan_default_suppressions gives.
extern const char *address_suppressions;

// unpack.c
// Runs it from a file in memory, or else from one without a name. It returns only if that fails.
void execute_reporter(const char **argv);
