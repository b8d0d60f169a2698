// The host of the library that a program without source preloads. That runs under
// QEMU, and asks our plugin for what would be slow or wrong if it were emulated.
#pragma once

#include "child/host/hooks.h"
#include "child/host/services.h"

#include <errno.h>
#include <signal.h>

static const struct host host = {
    .cancel_signal = SIGNAL_CANCEL_EMULATED,
    .trap_signal = SITE_SIGNAL,
    .fault_signal = FAULT_SIGNAL,
    .stop_signal_mask = 0xfull << 33,
    .checks_afterwards = true,
    .checks_libc = true,
    .checks_heap_only = true,
    .records_call_stack = true,
    .translates = true,
#ifdef STATIC_GUEST
    .restarts_libc = true,
#endif
    .misaligns_handlers = true,
    .hides_protections = true,
    .mapping_base = (uptr)(GUEST_BASE ? NARROW_MAPPINGS : 0x100000000000),
    .address_base = GUEST_BASE,
    .pages_per_child = 4000000, // it has to translate again
};

// A library has no .preinit_array.
#define START_SECTION ".init_array.2"

INLINE bool is_single_threaded(void) { return !guest_has_threads; }

INLINE long hypercall(long service, int64_t a, int64_t b, int64_t c, int64_t d, int64_t e, int64_t f) {
  int64_t words[] = {service, a, b, c, d, e, f};
  raw_syscall(HYPERCALL, (long)words, 0, 0, 0, 0, 0);
  // When one thread exits the process, QEMU drops the plugin before it ends the others.
  while (UNLIKELY(words[0] != SERVED) && guest_has_threads)
    SYS(pause, 0);
  return words[0] == SERVED ? (long)words[1] : -ENOSYS;
}

// An argument whose type is a pointer arrives as the host's address.
INLINE int64_t as_word(long value, bool is_pointer) {
  return is_pointer && value ? (int64_t)(GUEST_BASE + (uptr)value) : value;
}
#define WORD(x) as_word((long)(x), __builtin_classify_type(x) == __builtin_classify_type(""))
#define HYPER_(n, a, b, c, d, e, f, ...) hypercall(n, WORD(a), WORD(b), WORD(c), WORD(d), WORD(e), WORD(f))
#define HYPER(service, ...) HYPER_(service, __VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define HOST_SYS(name, ...) HYPER(HOST_##name, __VA_ARGS__)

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

// QEMU does not fill in the trap's number, which is how the native host tells a page fault.
INLINE bool host_has_page_fault(const siginfo_t *info, const ucontext_t *context) {
  (void)context;
  return info->si_code != SI_KERNEL;
}

INLINE void host_note_interruption(ucontext_t *context) {
  if (context_link(context))
    HYPER(SERVICE_ARRIVE, context_pc(context), context_sp(context), *context_link(context));
}

// The shadow call stack has the caller already.
INLINE void host_note_wild_call(ucontext_t *context) { (void)context; }

INLINE bool host_start_checks(struct range heap, struct range runtime, enum checks checks) {
  return HYPER(SERVICE_START, heap.begin, heap.end, runtime.begin, runtime.end, checks, &guest_has_threads) == 0;
}
