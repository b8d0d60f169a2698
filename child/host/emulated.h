// The host of the library that a program without source preloads. That runs under
// QEMU, and asks our plugin for what would be slow or wrong if it were emulated.
#pragma once

#include "child/host/services.h"

#include <signal.h>

static const struct host host = {
    .cancel_signal = SIGNAL_CANCEL_EMULATED,
    .trap_signal = SITE_SIGNAL,
    .fault_signal = FAULT_SIGNAL,
    .deaf_mask = 0xful << 33,
    .checks_afterwards = true,
    .checks_libc = true,
    .checks_heap_only = true,
    .records_call_stack = true,
    .misaligns_handlers = true,
    .hides_protections = true,
    .mapping_base = 0x100000000000,
    .pages_per_worker = 4000000, // it has to translate again
};

// A library has no .preinit_array.
#define START_SECTION ".init_array.2"

INLINE long hypercall(long service, long a, long b, long c, long d, long e, long f) {
  long words[] = {service, a, b, c, d, e, f};
  raw_syscall(HYPERCALL, (long)words, 0, 0, 0, 0, 0);
  return words[0];
}
#define HYPER_(n, a, b, c, d, e, f, ...) hypercall(n, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define HYPER(service, ...) HYPER_(service, __VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define HOST_SYS(name, ...) HYPER(SYS_##name, __VA_ARGS__)

// QEMU copies and sets memory byte by byte.
#define MAX_EMULATED_BYTES 32

INLINE void copy_bytes(void *to, const void *from, uptr size) {
  if (size > MAX_EMULATED_BYTES)
    HYPER(SERVICE_COPY, to, from, size);
  else
    copy_in_place(to, from, size);
}

INLINE void set_bytes(void *to, u8 value, uptr size) {
  if (size > MAX_EMULATED_BYTES)
    HYPER(SERVICE_SET, to, value, size);
  else
    set_in_place(to, value, size);
}

// An emulated libc has no vDSO.

// QEMU gives no number of the trap.
INLINE bool host_has_page_fault(const siginfo_t *info, const ucontext_t *context) {
  (void)context;
  return info->si_code != SI_KERNEL;
}

INLINE bool host_start_checks(struct range heap, struct range runtime, enum checks checks) {
  return HYPER(SERVICE_START, heap.begin, heap.end, runtime.begin, runtime.end, checks) == 0;
}
