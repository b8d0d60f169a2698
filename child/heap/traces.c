// Keeps the call stacks of allocations.
#include "child/heap/heap.h"

#define BUCKETS 16384

// Equal stacks are kept once. An id is the offset in words; 0 is none.
struct saved_trace {
  u32 next;
  u16 thread, depth;
  u8 function[24];
  uptr pcs[];
};

// These lie among the stacks, in a list that begins with the newest.
struct saved_thread {
  const struct saved_thread *earlier;
  u32 number, trace;
};

u32 traces_lock;
static struct arena trace_arena;
static u32 *trace_buckets;
static const struct saved_thread *saved_threads;

void traces_start(void) {
  arena_start(&trace_arena, MAX_TRACE_IDS * sizeof(uptr) - PAGE);
  trace_buckets = (u32 *)trace_arena.begin;
  trace_arena.next += BUCKETS * sizeof(u32);
}

void traces_snapshot(void) { arena_snapshot(&trace_arena); }

static struct saved_trace *saved(u32 id) { return (struct saved_trace *)(trace_arena.begin + id * sizeof(uptr)); }

// ASan's number includes the frame of malloc. afl-fuzz sets it to 0, so a bundle only lets it grow.
static uptr wanted_depth(void) {
  int size = block->options.asan.malloc_context_size;
  return smaller(larger(size > 0 ? size - 1 : 0, IS_ALONE ? 0 : SAVED_DEPTH), MAX_FRAMES);
}

// The unwinder's tables lead through code that keeps no frame pointers.
static uptr walk_slowly(uptr *pcs, uptr room) {
  static THREAD_LOCAL bool is_unwinding; // the unwinder may allocate
  if (is_unwinding || !window_stack.end || host.records_call_stack)
    return trace_walk(pcs, room);
  struct trace trace;
  trace.depth = 0;
  is_unwinding = true;
  trace_unwind(&trace, 0, 0);
  is_unwinding = false;
  for (uptr i = 0; i < smaller(trace.depth, room); i++)
    pcs[i] = trace.pcs[i];
  return smaller(trace.depth, room);
}

COLD static u32 save_current(const char *function) {
  uptr pcs[MAX_FRAMES],
      depth = (block->options.asan.fast_unwind_on_malloc ? trace_walk : walk_slowly)(pcs, wanted_depth());
  function = function ? function : "";
  u64 hash = thread_number;
  for (uptr i = 0; i < depth; i++)
    hash = (hash ^ pcs[i]) * 0x9e3779b97f4a7c15;
  u32 *bucket = &trace_buckets[(hash >> 32) % BUCKETS];

  lock(&traces_lock);
  u32 id = *bucket;
  for (; id; id = saved(id)->next) {
    bool same = saved(id)->depth == depth && saved(id)->thread == (u16)thread_number &&
                same_text((char *)saved(id)->function, function);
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
    copy_text(saved(id)->function, sizeof saved(id)->function, function);
    copy_bytes(saved(id)->pcs, pcs, depth * sizeof(uptr));
    *bucket = id;
  }
  unlock(&traces_lock);
  return id;
}

#if HEAP_PERSISTS
// Here every block has its stacks, since an input may not show its bug again. A stack that came
// lately is known by its digest, which shares one word with its id, so that threads need no lock.
static u64 recent_traces[4096];

INLINE u32 save_recent(const char *function) {
  u64 digest = trace_digest(), *recent = &recent_traces[digest % COUNT_OF(recent_traces)];
  u64 upper = round_down(digest, MAX_TRACE_IDS), id = __atomic_load_n(recent, __ATOMIC_RELAXED) ^ upper;
  if (LIKELY(digest && id < MAX_TRACE_IDS))
    return id;
  id = save_current(function);
  // A digest stands only for the frames that a quick walk of the usual depth finds.
  if (block->options.asan.fast_unwind_on_malloc && saved(id)->depth <= SAVED_DEPTH)
    __atomic_store_n(recent, upper | id, __ATOMIC_RELAXED);
  return id;
}

u32 trace_save(const char *function) { return save_recent(function); }
#else
u32 trace_save(const char *function) { return UNLIKELY(records_stacks) ? save_current(function) : 0; }
#endif

void trace_load(u32 id, struct trace *out) {
  // The id comes from a header, which an uninstrumented overflow may have hit.
  if (!id || (uptr)saved(id) >= trace_arena.next || saved(id)->depth > MAX_FRAMES)
    return;
  out->thread = saved(id)->thread;
  out->depth = saved(id)->depth;
  copy_text(out->function, sizeof saved(id)->function, (char *)saved(id)->function);
  for (u32 i = 0; i < out->depth; i++)
    out->pcs[i] = saved(id)->pcs[i];
}

void trace_thread(u32 number) {
  u32 trace = trace_save("pthread_create");
  lock(&traces_lock);
  struct saved_thread *t = (void *)trace_arena.next;
  if (trace && (uptr)(t + 1) <= trace_arena.end) {
    *t = (struct saved_thread){saved_threads, number, trace};
    trace_arena.next += sizeof *t;
    __atomic_store_n(&saved_threads, t, __ATOMIC_RELEASE);
  }
  unlock(&traces_lock);
}

u32 trace_of_thread(u32 number) {
  const struct saved_thread *t = __atomic_load_n(&saved_threads, __ATOMIC_ACQUIRE);
  while (t && t->number != number)
    t = t->earlier;
  return t ? t->trace : 0;
}
