// aarch64: how a place that makes a system call is trapped.
#pragma once

#include "child/arch/aarch64.h"

// What takes the place of the instruction, or nothing if that is no system call.
INLINE struct patch trap_for_call(u8 *site) {
  return (struct patch){site, (*(const u32 *)site & 0xffe0001f) == 0xd4000001 ? 4 : 0, .words = {0xd4200000}};
}
INLINE struct patch trap_for_function(void *function) { return (struct patch){function, 4, .words = {0xd4200000}}; }
INLINE u8 *trapped_call(const ucontext_t *c) { return (u8 *)context_pc(c); }
INLINE u8 *trapped_function(const ucontext_t *c) { return (u8 *)context_pc(c); }

// The return from a signal's handler goes on at an instruction of ours.
INLINE bool resume_signal_return(ucontext_t *c) {
  bool returns = trapped_number(c) == SYS_rt_sigreturn;
  if (returns)
    context_jump(c, (uptr)signal_return);
  return returns;
}
