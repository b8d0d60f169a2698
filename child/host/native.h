// The host of a compiled variant, and of the emulator's plugin.
#pragma once

#include "child/host/traits.h"

#include <signal.h>

static const struct host host = {.cancel_signal = SIGNAL_CANCEL,
                                 .trap_signal = SIGSYS,
                                 .stop_signal_mask = 1ul << 32,
                                 .follows_spawns = true,
                                 .pages_per_child = 40000};

#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
INLINE bool is_single_threaded(void) { return __libc_single_threaded; }
#else // before glibc 2.32
INLINE bool is_single_threaded(void) { return !thread_knows_of_others(); }
#endif

// Its functions run before any constructor.
#define START_SECTION ".preinit_array"

// A system call that an emulator is not to see.
#define HOST_SYS SYS

// These two call no libc function and keep the vector registers.
INLINE void copy_bytes(void *to, const void *from, uptr size) { copy_in_place(to, from, size); }
INLINE void set_bytes(void *to, u8 value, uptr size) { set_in_place(to, value, size); }

INLINE bool host_has_page_fault(const siginfo_t *info, const ucontext_t *context) {
  (void)info;
  return context_has_page_fault(context);
}

// A handler calls it before it asks for the call stack.
INLINE void host_note_interruption(ucontext_t *context) { (void)context; }

// No table unwinds a call of what is no code, so the unwinder is shown the caller.
INLINE void host_note_wild_call(ucontext_t *context) { context_undo_call(context); }

// Returns whether accesses are checked from now on. Compiled code sees to that itself.
INLINE bool host_start_checks(struct range heap, struct range runtime, enum checks checks) {
  (void)heap, (void)runtime, (void)checks;
  return true;
}
