// A crash ends libFuzzer's process, and a new one has to run the whole corpus again. So in a campaign, an input that
// crashes with the stack of an earlier crash is abandoned instead: control jumps back to libFuzzer, which drops it.
//
// The harness may then be left in a state in which it tests less, as with a depth that is never counted down. So a
// canary runs next: an input that has ended well before any was abandoned. Unless it takes the edges that it took
// then, the crash ends the process after all.
#include "child/base/keys.h"
#include "child/leaks/leaks.h"
#include "child/libfuzzer/libfuzzer.h"

#include <setjmp.h>
#include <signal.h>
#include <sys/resource.h>

// A key has to tell more stacks apart than a bug's id does. An abort begins with frames of the libraries.
#define KEY_DEPTH 10ul
#define KEY_DEPTH_OF_ABORT 16ul
#define CANDIDATES 10000
// What an abandoned input has allocated is never freed.
#define MOST_GROWTH_KIB (256 << 10)

static struct {
  u8 bytes[KIB(64)];
  uptr size, edges;
  u64 pattern;
} canary;

static THREAD_LOCAL bool can_jump;
static jmp_buf landing;
static bool has_abandoned;

static bool is_over_budget(void) {
  static long at_first;
  struct rusage usage = {0};
  SYS(getrusage, RUSAGE_SELF, &usage);
  at_first = at_first ? at_first : usage.ru_maxrss;
  return usage.ru_maxrss - at_first > MOST_GROWTH_KIB;
}

static void abandon_if_known(const struct bug_info *s) {
  // After a jump out of a panic, Rust would take the thread for panicking ever after.
  if (!can_jump || s->bug == BUG_PANIC)
    return;
  can_jump = false; // a smashed stack may fault the unwinder
  struct trace trace = {0};
  trace_unwind(&trace, s->pc, s->sp);
  u64 key = key_of_code(key_extend(s->bug, s->access), trace.pcs,
                        smaller(trace.depth, s->signal == SIGABRT ? KEY_DEPTH_OF_ABORT : KEY_DEPTH));
  block->run.crash_site = key;
  if (key_is_in(&block->reports.passed, key) && canary.size && !heap_lock && !traces_lock && !store_lock &&
      !report_lock && !is_over_budget() && leaks_ignore_recent())
    _longjmp(landing, 1);
}

static u64 run_canary(target *test) {
  u8 *data = heap_allocate(canary.size, 0, ORIGIN_NEW_ARRAY, false, "operator new[]");
  fast_copy(data, canary.bytes, canary.size);
  features_clear();
  test(data, canary.size);
  heap_release((uptr)data, (struct release){ORIGIN_NEW_ARRAY, 0, 0}, "operator delete[]");
  return features_pattern();
}

// The input that takes the most edges is the likeliest to notice. Its first run may have initialised something.
static void consider_as_canary(target *test, const u8 *data, uptr size) {
  static uptr candidates;
  if (has_abandoned || !size || size > sizeof canary.bytes || candidates++ >= CANDIDATES ||
      features_count_edges() <= canary.edges)
    return;
  fast_copy(canary.bytes, data, canary.size = size);
  canary.pattern = run_canary(test);
  canary.edges = features_count_edges();
}

bool run_or_abandon(target *test, const u8 *data, uptr size, int *result) {
  crash_watcher = abandon_if_known;
  leaks_forget_recent();
  if (_setjmp(landing)) {
    has_abandoned = true;
    if (run_canary(test) != canary.pattern)
      die_of_finding(block->options.asan.exitcode);
    block->run.crash_site = 0;
    return false;
  }
  can_jump = true;
  *result = test(data, size);
  can_jump = false;
  if (block->options.abandoning == ABANDON_KNOWN)
    consider_as_canary(test, data, size);
  return true;
}
