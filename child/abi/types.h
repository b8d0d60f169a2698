// The types and macros that all code inside the target uses.
#pragma once

#include "child/abi/control.h"

#include <stdbool.h>

// All of the runtime's code is gathered in one section.
#pragma clang section text = "sanshift_text"

typedef uintptr_t uptr;
typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef u8 bytes16 __attribute__((vector_size(16), aligned(1), may_alias));

#define EXPORT __attribute__((visibility("default"), used))
// The program may bring its own definition, which then wins.
#define REPLACEABLE __attribute__((visibility("default"), used, weak))
#define COLD __attribute__((cold, noinline))
#define INLINE static inline __attribute__((always_inline, unused))
#define LIKELY(x) __builtin_expect(!!(x), 1)
#define UNLIKELY(x) __builtin_expect(!!(x), 0)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#ifdef STATIC_GUEST // its libc knows of no storage of ours
#define THREAD_LOCAL
#else
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#endif

// A rewind restores every global of the runtime, as it does the program's. State that has to outlive one lies behind a
// pointer with this mark: in shared memory, or in memory that is exempt. The pointer itself is restored like any other.
#define NOT_REWOUND

// afl-fuzz changes its ways when it finds a sanitizer's entry point spelled out
// in a file, and a bundle holds these sources.
#define ASAN_NAME(name) __asan_##name

// Gives a check's symbol such a name. OSS-Fuzz knows a checked program by a thousand calls of those.
#define NAMED_AS_ASANS(name) __asm__("__asan_" #name)

// ASan's pass asks for fake frames of 64 << class bytes.
#define EACH_FRAME_CLASS(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10)

#define PAGE 4096ul
#define KIB(n) ((uptr)(n) << 10)
#define MIB(n) ((uptr)(n) << 20)
// A 32-bit guest has room for no reservation above 1 GiB.
#define UP_TO_GIB(n) ((uptr)(sizeof(uptr) > 4 ? (n) : 1) << 30)

INLINE uptr round_down(uptr x, uptr unit) { return x & ~(unit - 1); }
INLINE uptr round_up(uptr x, uptr unit) { return round_down(x + unit - 1, unit); }
INLINE uptr smaller(uptr a, uptr b) { return a < b ? a : b; }
INLINE uptr larger(uptr a, uptr b) { return a > b ? a : b; }

struct range {
  uptr begin, end;
};

INLINE bool holds(struct range r, uptr address) { return address - r.begin < r.end - r.begin; }

INLINE u64 signal_bit(int signal) { return 1ull << (signal - 1); }

// Code that is to take the place of other code.
struct patch {
  void *at;
  uptr size;
  union {
    u8 bytes[16];
    u32 words[4];
  };
};

// The arguments of clone, whose order differs between processors.
struct clone_call {
  uptr flags, stack;
  int *parent_id, *child_id;
  uptr storage;
};
