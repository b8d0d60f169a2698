// The checks of calls that a module below child/libc replaces for its own ends. child/libc defines them.
#pragma once

#include "child/base/base.h"

#if defined(STOCK) || defined(UNCHECKED) // a stock sanitizer makes its own
#define check_spawn(...) (void)0
#define check_library_path(path) (void)0
#else
void check_spawn(const char *function, const int *pid, const char *path, char *const argv[], char *const envp[]);
void check_library_path(const char *path);
#endif
