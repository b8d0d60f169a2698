// Call stacks: quick ones for allocations, and an exact one for a finding.
#include "child/compiled/compiled.h"

#include <unwind.h>

// Follows frame pointers, which uninstrumented code may not keep: hence the bounds.
uptr trace_walk(uptr *pcs, uptr room) {
  uptr frame = STACK_POINTER(), depth = 0;
  uptr top = stack_around(frame).end;
  while (depth < room) {
    uptr pc = ((uptr *)frame)[1], outer = ((uptr *)frame)[0];
    bool ours = holds(runtime_code(), pc);
    if (pc < PAGE)
      break;
    if (!ours)
      pcs[depth++] = pc - 1;
    bool leaves_stack = outer >= top || top - outer < 2 * sizeof(uptr);
    if (outer <= frame || outer % sizeof(uptr) || (leaves_stack && !(ours && !depth)))
      break;
    frame = outer;
  }
  return depth;
}

static struct {
  uptr frame;
  u64 digest;
} pinned;

__attribute__((always_inline)) u64 trace_digest(void) {
  enum { MOST_OF_OURS = 6 };
  uptr frame = STACK_POINTER(), top = pinned.frame ? pinned.frame : window_stack.end;
  if (UNLIKELY(!holds((struct range){window_stack.begin, top}, frame)))
    return 0;
  u64 digest = pinned.digest;
#pragma clang loop unroll(disable)
  for (uptr depth = 0; depth < SAVED_DEPTH + MOST_OF_OURS; depth++) {
    uptr outer = ((uptr *)frame)[0];
    digest = (digest + ((uptr *)frame)[1]) * 0x9e3779b97f4a7c15;
    if (outer <= frame || outer > top - 2 * sizeof(uptr))
      break;
    frame = outer;
  }
  return digest ^ digest >> 32;
}

void trace_pin(uptr frame) {
  pinned.frame = pinned.digest = 0;
  if (frame && (pinned.digest = trace_digest()))
    pinned.frame = frame;
}

struct unwinding {
  struct trace *out;
  uptr signal_pc; // until the signal's own frame is passed
};

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *argument) {
  struct unwinding *u = argument;
  int interrupted = 0;
  uptr pc = _Unwind_GetIPInfo(context, &interrupted);
  if (u->signal_pc && !interrupted)
    return _URC_NO_REASON;
  bool is_listed = pc == u->signal_pc;
  u->signal_pc = 0;
  if (!is_listed && pc >= PAGE && !holds(runtime_code(), pc))
    u->out->pcs[u->out->depth++] = pc - !interrupted;
  return u->out->depth == MAX_FRAMES ? _URC_END_OF_STACK : _URC_NO_REASON;
}

// The trace is valid after every step, since a smashed stack may fault the unwinder.
void trace_unwind(struct trace *out, uptr signal_pc, uptr sp) {
  (void)sp;
  out->thread = thread_number;
  if (signal_pc && !holds(runtime_code(), signal_pc))
    out->pcs[out->depth++] = signal_pc;
  _Unwind_Backtrace(add_frame, &(struct unwinding){out, signal_pc});
}
