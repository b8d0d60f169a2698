// The slow way of an allocation: limits, the program's hooks, and fills other than the usual.
#include "child/heap/heap.h"

int (*release_objector)(const void *pointer);
static struct watcher watchers[MOST_WATCHERS];
static u32 watcher_count;
// Counting begins when the program first asks.
static bool counts_bytes;
static uptr live_bytes;

static bool has_own_fill(void) {
  const struct address_options *o = &block->options.asan;
  return o->malloc_fill_byte != FILL_BYTE || o->max_malloc_fill_size != FILL_LIMIT;
}

// A parent would watch this itself.
static bool limits_resident_memory(void) { return IS_ALONE && block->options.asan.hard_rss_limit_mb > 0; }

void watch_start(void) {
  bool sees_all = has_own_fill() || block->options.asan.max_free_fill_size > 0 || limits_resident_memory();
  heap.watched_from = sees_all ? 0 : LEAST_LIMIT;
}

void watcher_add(struct watcher w) {
  runtime_start();
  lock(&heap_lock);
  watchers[watcher_count] = w;
  __atomic_store_n(&watcher_count, watcher_count + 1, __ATOMIC_RELEASE);
  heap.watched_from = 0;
  unlock(&heap_lock);
}

static void count_bytes(const struct allocation *a) { live_bytes += a->size; }

uptr heap_live_bytes(void) {
  runtime_start();
  lock(&heap_lock);
  if (!counts_bytes) {
    heap_each_live(count_bytes);
    counts_bytes = true;
    heap.watched_from = 0;
  }
  unlock(&heap_lock);
  return __atomic_load_n(&live_bytes, __ATOMIC_RELAXED);
}

// It looks once for each MiB that the program asks for.
static void check_resident_memory(uptr request, const char *function) {
  static uptr since_last_look;
  if (__atomic_add_fetch(&since_last_look, request + MIN_ALIGNMENT, __ATOMIC_RELAXED) < MIB(1))
    return;
  __atomic_store_n(&since_last_look, 0, __ATOMIC_RELAXED);
  char text[128];
  int pages = 0;
  read_text("/proc/self/statm", text, sizeof text);
  parse_number(text_after(text, " "), &pages);
  uptr limit = MIB(block->options.asan.hard_rss_limit_mb);
  if (pages * PAGE > limit)
    report((struct bug_info){BUG_RESIDENT, .size = pages * PAGE, .other = limit, .function = function});
}

static void fill_as_asked(u8 *begin, uptr size) {
  const struct address_options *o = &block->options.asan;
  uptr filled = smaller(size, (u32)o->max_malloc_fill_size), usual = smaller(size, FILL_LIMIT);
  fast_set(begin, o->malloc_fill_byte, filled);
  if (filled < usual)
    fast_set(begin + filled, 0, usual - filled);
}

__attribute__((noinline)) void *allocate_watched(uptr size, uptr alignment, u32 origin, bool zeroed,
                                                 const char *function) {
  runtime_start();
  if (limits_resident_memory())
    check_resident_memory(size, function);
  uptr limit = block->options.max_allocation;
  void *pointer = larger(size, alignment) > limit ? 0 : heap_allocate(size, alignment, origin, zeroed, function);
#ifdef LIBFUZZER
  watch_request(pointer, size);
#endif
  if (!pointer)
    return refuse_request(function, BUG_TOO_BIG, size, limit, ENOMEM);
  if (!zeroed && has_own_fill())
    fill_as_asked(pointer, size);
  if (counts_bytes)
    __atomic_add_fetch(&live_bytes, size, __ATOMIC_RELAXED);
  for (u32 i = 0; i < __atomic_load_n(&watcher_count, __ATOMIC_ACQUIRE); i++)
    if (watchers[i].request)
      watchers[i].request(pointer, size);
  return pointer;
}

// Whoever has put off a release will call free, whichever function made the block.
static void hand_over_to_free(uptr pointer) {
  struct allocation a;
  lock(&heap_lock);
  if (heap_find(pointer, &a) && a.begin == pointer && !a.freed) {
    a.origin = ORIGIN_MALLOC;
    heap_amend(&a);
  }
  unlock(&heap_lock);
}

__attribute__((noinline)) void release_watched(uptr pointer, struct release how, const char *function) {
  runtime_start();
  if (release_objector && release_objector((void *)pointer)) {
    hand_over_to_free(pointer);
    return;
  }
  for (u32 i = 0; i < __atomic_load_n(&watcher_count, __ATOMIC_ACQUIRE); i++)
    if (watchers[i].release)
      watchers[i].release((void *)pointer);
#ifdef LIBFUZZER
  watch_release(pointer);
#endif
  const struct address_options *o = &block->options.asan;
  struct allocation a;
  if ((counts_bytes || o->max_free_fill_size > 0) && find_live((void *)pointer, &a)) {
    __atomic_sub_fetch(&live_bytes, counts_bytes ? a.size : 0, __ATOMIC_RELAXED);
    if (o->max_free_fill_size > 0)
      fast_set((void *)pointer, o->free_fill_byte, smaller(a.size, o->max_free_fill_size));
  }
  heap_release(pointer, how, function);
}
