// Keeps the call stacks of allocations.
#include "child/heap/heap.h"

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
  arena_start(&trace_arena, MAX_TRACE_IDS * sizeof(uptr) - PAGE);
  trace_buckets = (u32 *)trace_arena.begin;
  trace_arena.next += BUCKETS * sizeof(u32);
}

void traces_snapshot(void) { arena_snapshot(&trace_arena); }

static struct saved_trace *saved(u32 id) { return (struct saved_trace *)(trace_arena.begin + id * sizeof(uptr)); }

COLD static u32 save_current(void) {
  uptr pcs[SAVED_DEPTH], depth = trace_walk(pcs, SAVED_DEPTH);
  u64 hash = thread_number;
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

#if HEAP_PERSISTS
// Here every block has its stacks, since an input may not show its bug again. A stack that came
// lately is known by its digest, which shares one word with its id, so that threads need no lock.
static u64 recent_traces[4096];

INLINE u32 save_recent(void) {
  u64 digest = trace_digest(), *recent = &recent_traces[digest % COUNT_OF(recent_traces)];
  u64 upper = round_down(digest, MAX_TRACE_IDS), id = __atomic_load_n(recent, __ATOMIC_RELAXED) ^ upper;
  if (LIKELY(digest && id < MAX_TRACE_IDS))
    return id;
  id = save_current();
  __atomic_store_n(recent, upper | id, __ATOMIC_RELAXED);
  return id;
}

u32 trace_save(void) { return save_recent(); }
#else
u32 trace_save(void) { return UNLIKELY(records_stacks) ? save_current() : 0; }
#endif

void trace_load(u32 id, struct trace *out) {
  // The id comes from a header, which an uninstrumented overflow may have hit.
  if (!id || (uptr)saved(id) >= trace_arena.next || saved(id)->depth > SAVED_DEPTH)
    return;
  out->thread = saved(id)->thread;
  out->depth = saved(id)->depth;
  for (u32 i = 0; i < out->depth; i++)
    out->pcs[i] = saved(id)->pcs[i];
}
