// Call stacks: quick ones for allocations, and an exact one for a finding.
#include "metadata/child/runtime.h"

#include <unwind.h>

#define SAVED_DEPTH 30
#define BUCKETS 16384

// Equal stacks are kept once. An id is the offset in words; 0 is none.
struct saved_trace {
  u32 next;
  u16 thread, depth;
  uptr pcs[];
};

u32 traces_lock;
static struct arena trace_arena;
static u32 *trace_buckets;

void traces_start(void) {
  arena_start(&trace_arena, MIB(256));
  trace_buckets = (u32 *)trace_arena.begin;
  trace_arena.next += BUCKETS * sizeof(u32);
}

void traces_seal(void) { arena_seal(&trace_arena); }

static struct saved_trace *saved(u32 id) { return (struct saved_trace *)(trace_arena.begin + id * sizeof(uptr)); }

// Follows frame pointers, which uninstrumented code may not keep: hence the bounds.
static uptr walk_frames(uptr *pcs) {
  uptr frame = STACK_POINTER(), depth = 0;
  uptr top = stack_around(frame).end;
  while (depth < SAVED_DEPTH) {
    uptr pc = ((uptr *)frame)[1], outer = ((uptr *)frame)[0];
    bool ours = holds(runtime_code(), pc);
    if (pc < PAGE)
      break;
    if (!ours)
      pcs[depth++] = pc - 1;
    if (outer <= frame || outer % sizeof(uptr) || (outer + 2 * sizeof(uptr) > top && !(ours && !depth)))
      break;
    frame = outer;
  }
  return depth;
}

COLD static u32 save_current(void) {
  uptr pcs[SAVED_DEPTH], depth = walk_frames(pcs), hash = thread_number;
  for (uptr i = 0; i < depth; i++)
    hash = (hash ^ pcs[i]) * 0x9e3779b97f4a7c15;
  u32 *bucket = &trace_buckets[(hash >> 32) % BUCKETS];

  lock(&traces_lock);
  u32 id = *bucket;
  for (; id; id = saved(id)->next) {
    bool same = saved(id)->depth == depth && saved(id)->thread == (u16)thread_number;
    for (uptr i = 0; same && i < depth; i++)
      same = saved(id)->pcs[i] == pcs[i];
    if (same)
      break;
  }
  uptr size = sizeof(struct saved_trace) + depth * sizeof(uptr);
  if (!id && trace_arena.next + size <= trace_arena.end) {
    id = (trace_arena.next - trace_arena.begin) / sizeof(uptr);
    trace_arena.next += size;
    *saved(id) = (struct saved_trace){*bucket, thread_number, depth};
    copy_bytes(saved(id)->pcs, pcs, depth * sizeof(uptr));
    *bucket = id;
  }
  unlock(&traces_lock);
  return id;
}

u32 trace_save(void) { return UNLIKELY(explaining) ? save_current() : 0; }

void trace_load(u32 id, struct trace *out) {
  // The id comes from a header, which an uninstrumented overflow may have hit.
  if (!id || (uptr)saved(id) >= trace_arena.next || saved(id)->depth > SAVED_DEPTH)
    return;
  out->thread = saved(id)->thread;
  out->depth = saved(id)->depth;
  copy_bytes(out->pcs, saved(id)->pcs, out->depth * sizeof(uptr));
}

struct unwinding {
  struct trace *out;
  bool awaits_signal_frame;
};

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *argument) {
  struct unwinding *u = argument;
  int interrupted = 0;
  uptr pc = _Unwind_GetIPInfo(context, &interrupted);
  if (u->awaits_signal_frame) {
    u->awaits_signal_frame = !interrupted;
    return _URC_NO_REASON;
  }
  if (pc >= PAGE && !holds(runtime_code(), pc))
    u->out->pcs[u->out->depth++] = pc - !interrupted;
  return u->out->depth == MAX_FRAMES ? _URC_END_OF_STACK : _URC_NO_REASON;
}

// The trace is valid after every step, since a smashed stack may fault the unwinder.
void trace_unwind(struct trace *out, uptr signal_pc) {
  out->thread = thread_number;
  if (signal_pc && !holds(runtime_code(), signal_pc))
    out->pcs[out->depth++] = signal_pc;
  _Unwind_Backtrace(add_frame, &(struct unwinding){out, signal_pc});
}
