// Blocks that are no leak although no root leads to them: because the program says so, because a rule does, or because
// libc keeps them.
#include "child/leaks/leaks.h"

#include <pthread.h>

static THREAD_LOCAL uptr disabled_depth;

// With `if_suppressed`, only if a rule says so.
static void ignore_around(uptr address, bool if_suppressed) {
  struct allocation a;
  lock(&heap_lock);
  if (heap_find(address, &a) && !a.freed && address - a.begin < larger(a.size, 1) && a.epoch != EPOCH_IGNORED &&
      (!if_suppressed || was_suppressed(a.allocated_at))) {
    heap_ignore(&a);
    note_ignored(a.begin);
  }
  unlock(&heap_lock);
}

static void leaks_ignore(const void *pointer) {
  if (detects_leaks)
    ignore_around((uptr)pointer, false);
}

#ifdef LIBFUZZER
// The addresses are inverted, or they would keep a leaked block reachable.
static uptr recent[1 << 16], recent_count;

void leaks_forget_recent(void) { recent_count = 0; }

bool leaks_ignore_recent(void) {
  if (recent_count > COUNT_OF(recent))
    return false;
  for (uptr i = 0; i < recent_count; i++)
    ignore_around(~recent[i], false);
  return true;
}
#endif

// The loader keeps its pointers in memory of its own, and in the stacks of threads that have ended.
void leaks_note_allocation(uptr pointer, uptr caller) {
#ifdef LIBFUZZER
  if (block->options.abandoning == ABANDON_KNOWN)
    recent[recent_count++ % COUNT_OF(recent)] = ~pointer;
#endif
  if (disabled_depth || holds(loader_range, caller))
    ignore_around(pointer, false);
  else if (records_stacks && block->leak_rules.count)
    ignore_around(pointer, true);
}

EXPORT void __lsan_ignore_object(const void *pointer) { leaks_ignore(pointer); }
bool leaks_are_disabled(void) { return disabled_depth; }
EXPORT void __lsan_disable(void) { disabled_depth++; }

EXPORT void __lsan_enable(void) {
  if (!disabled_depth-- && detects_leaks)
    fail("has called __lsan_enable more often than __lsan_disable: pair the calls");
}

EXPORT void __lsan_register_root_region(uptr begin, uptr size) {
  lock(&heap_lock);
  if (detects_leaks)
    regions_add((struct range){begin, begin + size});
  unlock(&heap_lock);
}

EXPORT void __lsan_unregister_root_region(uptr begin, uptr size) {
  lock(&heap_lock);
  bool known = !detects_leaks || regions_remove((struct range){begin, begin + size});
  unlock(&heap_lock);
  if (!known)
    fail("has unregistered a root region that it never registered: give the same address and size to both calls");
}

REPLACE(int, mprotect, (void *begin, uptr size, int protection)) {
  if (!(protection & PROT_READ))
    program_hides_memory = true;
  return REAL(mprotect)(begin, size, protection);
}

REPLACE(int, madvise, (void *begin, uptr size, int advice)) {
  if (advice == MADV_GUARD_INSTALL)
    program_hides_memory = true;
  return REAL(madvise)(begin, size, advice);
}

static struct unjoined {
  struct unjoined *next;
  uptr thread;
  void *result;
} *unjoined;
static u32 unjoined_lock;

void leaks_keep_result(void *result) {
  pthread_attr_t attributes;
  int state = PTHREAD_CREATE_DETACHED;
  if (detects_leaks && holds((struct range){heap.begin, heap.end}, (uptr)result) &&
      pthread_getattr_np(pthread_self(), &attributes) == 0) {
    pthread_attr_getdetachstate(&attributes, &state);
    pthread_attr_destroy(&attributes);
  }
  if (state == PTHREAD_CREATE_DETACHED)
    return;
  struct unjoined *u = heap_allocate(sizeof *u, 0, ORIGIN_MALLOC, false, 0);
  lock(&unjoined_lock);
  *u = (struct unjoined){unjoined, pthread_self(), result};
  unjoined = u;
  unlock(&unjoined_lock);
  leaks_ignore(u);
}

void leaks_drop_result(uptr thread) {
  lock(&unjoined_lock);
  struct unjoined **at = &unjoined;
  while (*at && (*at)->thread != thread)
    at = &(*at)->next;
  struct unjoined *found = *at;
  if (found)
    *at = found->next;
  unlock(&unjoined_lock);
  if (found)
    heap_release((uptr)found, (struct release){ORIGIN_MALLOC, 0, 0}, 0);
}
