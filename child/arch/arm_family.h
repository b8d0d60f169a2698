// What aarch64 and arm have in common. Both run only under the emulator.
#pragma once

#include "child/abi/types.h"

#include <ucontext.h>

#define HANDLER
#define KERNEL_LARGEFILE 0400000
#define KEEPS_REGISTERS
#define WITHOUT_VECTORS

// The rest of the runtime names calls as x86-64 has them. One that this processor lacks gets a number that none has.
#define LACKING(index) (1024 + (index))
#define SYS_time LACKING(0)
#define SYS_alarm LACKING(1)
#define SYS_utime LACKING(2)

void signal_return(void);

// The host copies all but a few bytes.
INLINE void copy_in_place(void *to, const void *from, uptr size) {
  for (uptr i = 0; i < size; i++)
    ((volatile u8 *)to)[i] = ((const u8 *)from)[i];
}
INLINE void set_in_place(void *to, u8 value, uptr size) {
  for (uptr i = 0; i < size; i++)
    ((volatile u8 *)to)[i] = value;
}

INLINE bool any_nonzero(const u8 *sixteen) {
  u64 halves[2];
  __builtin_memcpy_inline(halves, sixteen, sizeof halves);
  return halves[0] | halves[1];
}

// QEMU does not say.
INLINE u32 context_access(const ucontext_t *c) {
  (void)c;
  return ACCESS_UNKNOWN;
}

// It points past the thread's control block, and its static storage lies just above.
INLINE uptr thread_pointer(void) { return (uptr)__builtin_thread_pointer(); }
INLINE struct range thread_storage(uptr static_size, uptr control_size) {
  return (struct range){thread_pointer() - control_size, thread_pointer() + static_size};
}

#define CALLER_STACK() ((uptr)__builtin_sponentry())
#define STACK_REACH 0

// A rewinding child follows no thread and no process under the emulator, whose own calls are those that the kernel
// shows. So nothing reaches these.
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wunused-parameter"
INLINE void context_repeat_call(ucontext_t *c, long number, uptr pc, long interrupted) {}
INLINE struct clone_call clone_call_of(const long *a) { __builtin_trap(); }
INLINE ucontext_t *context_for_child(const ucontext_t *c, uptr top, uptr stack) { __builtin_trap(); }
_Noreturn INLINE void context_resume(const ucontext_t *context) { __builtin_trap(); }
INLINE long clone_onto(struct clone_call c, void (*function)(const ucontext_t *), const ucontext_t *context) {
  __builtin_trap();
}
#pragma clang diagnostic pop
