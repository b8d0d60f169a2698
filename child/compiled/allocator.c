// What a program may ask of the allocator, and the hooks by which it watches that.
#include "child/compiled/compiled.h"

#define OF_PROGRAM __attribute__((weak, visibility("default")))
OF_PROGRAM void __sanitizer_malloc_hook(const void *pointer, uptr size);
OF_PROGRAM void __sanitizer_free_hook(const void *pointer);
OF_PROGRAM int __sanitizer_ignore_free_hook(const void *pointer);

// Not sooner, since what the runtime allocates as it starts is none of the program's business.
static void adopt_defined_hooks(void) {
  if (!__sanitizer_malloc_hook && !__sanitizer_free_hook && !__sanitizer_ignore_free_hook)
    return;
  release_objector = __sanitizer_ignore_free_hook;
  watcher_add((struct watcher){__sanitizer_malloc_hook, __sanitizer_free_hook});
}
__attribute__((section(".init_array.0"), used)) static void (*adopt_hooks_entry)(void) = adopt_defined_hooks;

EXPORT int __sanitizer_install_malloc_and_free_hooks(void (*request)(const void *, uptr),
                                                     void (*release)(const void *)) {
  static int installed;
  int number = request && release ? __atomic_add_fetch(&installed, 1, __ATOMIC_RELAXED) : 0;
  if (!number || number >= MOST_WATCHERS) // one place is kept for the defined hooks
    return 0;
  watcher_add((struct watcher){request, release});
  return number;
}

EXPORT int __sanitizer_get_ownership(const void *pointer) { return find_live(pointer, &(struct allocation){0}); }

EXPORT uptr __sanitizer_get_allocated_begin(uptr address) {
  struct allocation a;
  return find_around(address, &a) && !a.freed && address - a.begin < larger(a.size, 1) ? a.begin : 0;
}

EXPORT uptr __sanitizer_get_allocated_size(const void *pointer) {
  struct allocation a;
  if (find_live(pointer, &a))
    return a.size;
  if (pointer)
    report((struct bug_info){BUG_USABLE_SIZE, .address = (uptr)pointer, .function = __func__, .recoverable = true});
  return 0;
}

EXPORT uptr __sanitizer_get_allocated_size_fast(const void *pointer) { return __sanitizer_get_allocated_size(pointer); }
EXPORT uptr __sanitizer_get_estimated_allocated_size(uptr size) { return size; }

EXPORT uptr __sanitizer_get_current_allocated_bytes(void) { return heap_live_bytes(); }
EXPORT uptr __sanitizer_get_heap_size(void) {
  lock(&heap_lock);
  uptr size = heap.committed - heap.begin + huge_bytes();
  unlock(&heap_lock);
  return size;
}
EXPORT uptr __sanitizer_get_free_bytes(void) { return __sanitizer_get_heap_size() - heap_live_bytes(); }
// ASan gives the same, since its size of the heap leaves such bytes out.
EXPORT uptr __sanitizer_get_unmapped_bytes(void) { return 0; }

// Under a fuzzer the next rewind or fork does more than this would.
EXPORT void __sanitizer_purge_allocator(void) {
  if (!block->options.serve)
    heap_purge();
}

static uptr copy_trace(u32 id, uptr *pcs, uptr room, int *thread) {
  struct trace trace = {0};
  trace_load(id, &trace);
  if (thread && id)
    *thread = (int)trace.thread;
  // As in a report, the frame of malloc or free has its caller's address.
  uptr extra = trace.depth && *trace.function, depth = pcs ? smaller(trace.depth + extra, room) : 0;
  for (uptr i = 0; i < depth; i++)
    pcs[i] = trace.pcs[i - smaller(i, extra)];
  return depth;
}

EXPORT uptr __asan_get_alloc_stack(uptr address, uptr *pcs, uptr room, int *thread) {
  struct allocation a;
  return find_around(address, &a) ? copy_trace(a.allocated_at, pcs, room, thread) : 0;
}

EXPORT uptr __asan_get_free_stack(uptr address, uptr *pcs, uptr room, int *thread) {
  struct allocation a;
  return find_around(address, &a) && a.freed ? copy_trace(a.freed_at, pcs, room, thread) : 0;
}

EXPORT int __asan_update_allocation_context(const void *pointer) {
  u32 trace = trace_save(0);
  struct allocation a;
  lock(&heap_lock);
  bool is_live = heap_find((uptr)pointer, &a) && a.begin == (uptr)pointer && !a.freed;
  a.allocated_at = trace;
  if (is_live)
    heap_amend(&a);
  unlock(&heap_lock);
  return is_live;
}
