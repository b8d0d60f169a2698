// What all code inside the target builds on: system calls, the control block
// and the two ways in which the runtime ends a process.
#pragma once

#include "internal/control/child/control.h"

#include <stdbool.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#pragma clang section text = "sanshift_text"

typedef uintptr_t uptr;
typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;

#define EXPORT __attribute__((visibility("default"), used))
// The program may bring its own definition, which then wins.
#define REPLACEABLE __attribute__((visibility("default"), used, weak))
#define COLD __attribute__((cold, noinline))
#define INLINE static inline __attribute__((always_inline, unused))
#define LIKELY(x) __builtin_expect(!!(x), 1)
#define UNLIKELY(x) __builtin_expect(!!(x), 0)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
// QEMU 7 enters a signal handler with a misaligned stack.
#define HANDLER __attribute__((force_align_arg_pointer))
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

// afl-fuzz changes its ways when it finds a sanitizer's entry point spelled out
// in a file, and a bundle holds these sources.
#define ASAN_NAME(name) __asan_##name

#define PAGE 4096ul
#define KIB(n) ((uptr)(n) << 10)
#define MIB(n) ((uptr)(n) << 20)

INLINE uptr round_down(uptr x, uptr unit) { return x & ~(unit - 1); }
INLINE uptr round_up(uptr x, uptr unit) { return round_down(x + unit - 1, unit); }
INLINE uptr smaller(uptr a, uptr b) { return a < b ? a : b; }
INLINE uptr larger(uptr a, uptr b) { return a > b ? a : b; }

struct range {
  uptr begin, end;
};

INLINE bool holds(struct range r, uptr address) { return address - r.begin < r.end - r.begin; }

// Makes a system call and returns -errno on failure. It leaves errno alone,
// works before libc does, and is not seen by the watcher of a rewinding worker.
INLINE long raw_syscall(long number, long a, long b, long c, long d, long e, long f) {
  register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                   : "rcx", "r11", "memory");
  return number;
}
#define SYS_(n, a, b, c, d, e, f, ...) raw_syscall(n, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define SYS(name, ...) SYS_(SYS_##name, __VA_ARGS__, 0, 0, 0, 0, 0, 0)

// Set in the library that a program without source preloads. That runs under
// QEMU, and asks our plugin for what would be slow or wrong if it were emulated.
#ifndef EMULATED
#define EMULATED 0
#endif

// A hypercall is a system call of this number. It asks for a service, or for a system call of the host.
#define HYPERCALL 0x5353
enum {
  SERVICE_START = 0x1000, // (heap begin, heap end, runtime begin, runtime end, checks)
  SERVICE_COPY,
  SERVICE_SET,
  FIRST_EMULATOR_SERVICE,
};
enum { CHECKS_NONE, CHECKS_MADE, CHECKS_COUNTED };
INLINE long hypercall(long service, long a, long b, long c, long d, long e, long f) {
  long words[] = {service, a, b, c, d, e, f};
  raw_syscall(HYPERCALL, (long)words, 0, 0, 0, 0, 0);
  return words[0];
}
#define HYPER_(n, a, b, c, d, e, f, ...) hypercall(n, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define HYPER(service, ...) HYPER_(service, __VA_ARGS__, 0, 0, 0, 0, 0, 0)
// A system call that an emulator is not to see.
#define HOST_SYS(name, ...) (EMULATED ? HYPER(SYS_##name, __VA_ARGS__) : SYS(name, __VA_ARGS__))
// An emulator copies and sets memory byte by byte.
#define MAX_EMULATED_BYTES 32

// The plugin tells of a bad access by SIGSTKFLT, and of a new system call by SIGTRAP.
#define FAULT_SIGNAL 16
#define SITE_SIGNAL 5

// The kernel's struct sigaction.
struct kernel_action {
  uptr handler, flags, restorer, mask;
};
INLINE u64 signal_bit(int signal) { return 1ul << (signal - 1); }
void signal_return(void);
// Gives a signal its default action, and raises it.
void die_of(int signal);
void install_handler(int signal, void *handler, uptr flags, struct kernel_action *old);

// These two call no libc function and keep the vector registers.
INLINE void copy_bytes(void *to, const void *from, uptr size) {
  if (EMULATED && size > MAX_EMULATED_BYTES)
    HYPER(SERVICE_COPY, to, from, size);
  else
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}
INLINE void set_bytes(void *to, u8 value, uptr size) {
  if (EMULATED && size > MAX_EMULATED_BYTES)
    HYPER(SERVICE_SET, to, value, size);
  else
    __asm__ volatile("rep stosb" : "+D"(to), "+c"(size) : "a"(value) : "memory");
}
void copy_text(u8 *to, uptr capacity, const char *text);
bool same_text(const char *a, const char *b);

// All of the runtime's code is gathered in one section.
extern char __start_sanshift_text[], __stop_sanshift_text[];
INLINE struct range runtime_code(void) {
  return (struct range){(uptr)__start_sanshift_text, (uptr)__stop_sanshift_text};
}

extern struct block *block;
extern struct lane *lane;
// False for a variant that was started on its own. It then has a private block.
extern bool has_parent;
// A private copy of lane->explain, which spares forked workers a page fault.
extern bool explaining;
void block_attach(void);

// Ends the process with a verdict for the parent.
_Noreturn void conclude(u32 verdict);
// Ends the process because sanshift failed. The message gives cause and cure.
_Noreturn void fail(const char *message);
void print_text(const char *text);

// Maps zeroed private memory, at the address if one is given, or fails.
void *reserve(uptr address, uptr size, int protection);

// A rewinding worker restores all private writable memory but these ranges,
// whose owners restore them or need not.
void exempt_from_rewind(uptr begin, uptr end);
// Zeroed memory that is exempt.
void *reserve_kept(uptr size);
extern struct range exempt_ranges[32];
extern u32 exempt_count;

// Memory that only grows, and whose every byte is written before it is read.
// What was added since the snapshot therefore needs no restoring.
struct arena {
  uptr begin, next, end;
};
void arena_start(struct arena *arena, uptr capacity);
INLINE void arena_seal(const struct arena *arena) { exempt_from_rewind(round_up(arena->next, PAGE), arena->end); }
