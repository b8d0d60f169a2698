// What depends on the processor. Another one needs its own three files, and its lines here.
#pragma once

#include <sys/syscall.h>

#if defined(__x86_64__)
#include "child/arch/x86_64.h"
#define ARCH_SITES "child/arch/x86_64_sites.h"
#elif defined(__aarch64__)
#include "child/arch/aarch64.h"
#define ARCH_SITES "child/arch/aarch64_sites.h"
#elif defined(__arm__)
#include "child/arch/arm.h"
#define ARCH_SITES "child/arch/arm_sites.h"
#else
#error "sanshift knows only x86-64, aarch64 and arm"
#endif

// The emulator's plugin runs on the host, and is told its guest.
#if defined(GUEST_aarch64)
#define ARCH_DECODE "child/arch/aarch64_decode.h"
#elif defined(GUEST_arm)
#define ARCH_DECODE "child/arch/arm_decode.h"
#else
#define ARCH_DECODE "child/arch/x86_64_decode.h"
#endif

// A 32-bit guest has a window of its own, and the host finds its addresses from GUEST_BASE up.
#if defined(GUEST_arm) || defined(__arm__)
typedef u32 guest_word;
#define GUEST_BASE ((u64)NARROW_BASE)
#undef SHADOW_OFFSET
#undef STACK_TOP
#undef STACK_SPACE
#undef SMALL_HEAP
#undef LARGE_HEAP
#undef OPEN_HEAP
#undef HIGH_MEMORY
#undef USER_END
#define SHADOW_OFFSET ((uptr)(NARROW_SHADOW_OFFSET + GUEST_BASE))
#define STACK_TOP NARROW_STACK_TOP
#define STACK_SPACE NARROW_STACK_SPACE
#define SMALL_HEAP NARROW_HEAP
#define LARGE_HEAP NARROW_HEAP
#define OPEN_HEAP NARROW_HEAP
#define HIGH_MEMORY NARROW_END
#define USER_END NARROW_END
#else
typedef u64 guest_word;
#define GUEST_BASE 0ul
#endif

#define SYS_(n, a, b, c, d, e, f, ...) own_syscall(n, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define SYS(name, ...) SYS_(SYS_##name, __VA_ARGS__, 0, 0, 0, 0, 0, 0)

// For a call whose result is an address, which may have its top bit set.
INLINE bool call_failed(long result) { return (uptr)result > -PAGE; }
