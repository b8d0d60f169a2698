// arm: how a place that makes a system call is trapped.
#pragma once

#include "child/arch/arm.h"

// bkpt
INLINE struct patch trap_for_function(void *function) {
  bool thumb = (uptr)function & 1;
  return (struct patch){(u8 *)function - thumb, thumb ? 2 : 4, .words = {thumb ? 0xbe00 : 0xe1200070}};
}

// What takes the place of the instruction, or nothing if that is no system call.
INLINE struct patch trap_for_call(u8 *site) {
  bool thumb = site[1] == 0xdf;
  return thumb || site[3] == 0xef ? trap_for_function(site + thumb) : (struct patch){0};
}

INLINE u8 *trapped_call(const ucontext_t *c) { return (u8 *)context_pc(c); }
INLINE u8 *trapped_function(const ucontext_t *c) { return (u8 *)context_code(c); }

// The return from a signal's handler, of either kind, goes on at an instruction of ours.
INLINE bool resume_signal_return(ucontext_t *c) {
  bool returns = trapped_number(c) == SYS_rt_sigreturn || trapped_number(c) == SYS_sigreturn;
  if (returns)
    context_jump(c, (uptr)signal_return + 4);
  return returns;
}
