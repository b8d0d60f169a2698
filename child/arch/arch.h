// What depends on the processor. Another one needs its own three files, and a line here.
#pragma once

#if defined(__x86_64__)
#include "child/arch/x86_64.h"
#define ARCH_SITES "child/arch/x86_64_sites.h"
#define ARCH_DECODE "child/arch/x86_64_decode.h"
#else
#error "sanshift knows only x86-64"
#endif

#include <sys/syscall.h>

#define SYS_(n, a, b, c, d, e, f, ...) raw_syscall(n, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define SYS(name, ...) SYS_(SYS_##name, __VA_ARGS__, 0, 0, 0, 0, 0, 0)
