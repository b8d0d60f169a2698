// When to search, and how much: at exit, after each round of a harness's loop, and when the program asks.
#include "child/leaks/leaks.h"
#include "child/network/hooks.h"

#include <link.h>

int __cxa_atexit(void (*function)(void *), void *argument, void *module);
__attribute__((weak, visibility("default"))) int __lsan_is_turned_off(void);

// Where the frames begin that were live when this thread began to exit.
static THREAD_LOCAL struct range exit_registers;
static bool final_search_done;

struct search {
  struct thread_roots own;
  bool keep; // more searches are to follow
  const struct leak_list *lost;
};

static bool quick_search_suffices(const struct search *s) {
  // A witness in a register is where the register was pushed.
  struct range dead = {window_stack.begin, s->own.registers.begin};
  if (!is_single_threaded() || s->own.whole_stack.end || !holds(window_stack, dead.end) || !witnesses_stand(dead))
    return false;
  if (!heap.new_blocks)
    return true;
  if (!new_blocks_are_reachable(&s->own, s->keep))
    return false;
  if (s->keep)
    witnesses_complete();
  return true;
}

// It runs under the loader's lock, so that no library comes or goes.
static int search_once(struct dl_phdr_info *info, size_t size, void *argument) {
  (void)info, (void)size;
  struct search *s = argument;
  lock(&traces_lock);
  lock(&heap_lock);
  // No thread may stop halfway through a change of the store.
  lock(&store_lock);
  bool stopped = world_stop();
  unlock(&store_lock);
  s->lost = 0;
  if (!stopped) {
    block->run.leak_search_skipped = true;
  } else if (modules_refresh() || !quick_search_suffices(s)) {
    witnesses_forget();
    s->lost = find_lost(&s->own, s->keep);
    if (s->keep && !s->lost)
      witnesses_complete();
  }
  world_resume();
  unlock(&heap_lock);
  unlock(&traces_lock);
  return 1;
}

static struct range pushed_at(uptr pushed) { return (struct range){pushed, pushed + PUSHED_REGISTERS}; }

// Returns whether there are leaks.
static bool search(struct range registers, bool keep, bool recoverable) {
  static u32 search_lock;
  if (!detects_leaks || (__lsan_is_turned_off && __lsan_is_turned_off()))
    return false;
  struct search s = {roots_of_thread(registers, registers.end), keep};
  lock(&search_lock);
  do
    dl_iterate_phdr(search_once, &s);
  while (s.lost && !report_leaks(s.lost, recoverable));
  unlock(&search_lock);
  return s.lost;
}

static void search_finally(struct range registers, bool recoverable) {
  if (!__atomic_exchange_n(&final_search_done, true, __ATOMIC_RELAXED))
    search(registers, false, recoverable);
}

// A round that has freed all that it allocated can only have dropped a pointer to an old block. If checking for that is
// slow, it waits for a later round, and the parent then finds the guilty input by replays.
void runtime_end_round(uptr pushed, bool last) {
  if (detects_leaks && (last || explaining || heap.new_blocks || (is_single_threaded() && !witnesses_are_many())))
    search(pushed_at(pushed), true, false);
}

// The frames of exit lie over dead ones, whose stale pointers would hide leaks.
void runtime_leave_main(uptr frame) { exit_registers = (struct range){frame, frame}; }

static void exit_from(int status, uptr pushed);
REPLACE(__attribute__((naked)) void, exit, (int status)) { CALL_WITH_REGISTERS(exit_from); }

static void exit_from(int status, uptr pushed) {
  exit_registers = pushed_at(pushed);
  globals_stop_checking_order(); // a constructor may exit, and destructors then run
  REAL(exit)(status);
}

static void search_after_handlers(void *unused, uptr pushed) {
  (void)unused;
  search_finally(exit_registers.end ? exit_registers : pushed_at(pushed), !block->options.asan.halt_on_error);
}
__attribute__((naked)) static void on_exit_handlers_done(void *unused) { CALL_WITH_REGISTERS(search_after_handlers); }

static void search_on_request(uptr unused, uptr pushed) {
  (void)unused;
  search_finally(pushed_at(pushed), false);
}
__attribute__((naked)) EXPORT void __lsan_do_leak_check(void) { CALL_WITH_REGISTERS(search_on_request); }

static int search_and_go_on(uptr unused, uptr pushed) {
  (void)unused;
  return search(pushed_at(pushed), true, true);
}
__attribute__((naked)) EXPORT int __lsan_do_recoverable_leak_check(void) { CALL_WITH_REGISTERS(search_and_go_on); }

// What is lost already is the first input's to report.
static void find_first_witnesses(uptr unused, uptr pushed) {
  (void)unused;
  struct search s = {roots_of_thread(pushed_at(pushed), pushed_at(pushed).end), true};
  if (is_single_threaded())
    dl_iterate_phdr(search_once, &s);
}
__attribute__((naked)) static void prepare_for_inputs(void) { CALL_WITH_REGISTERS(find_first_witnesses); }

void leaks_snapshot(void) {
  if (!detects_leaks)
    return;
  if (serving)
    prepare_for_inputs();
  witnesses_snapshot();
}

void leaks_start(void) {
  if (!(detects_leaks = block->options.leaks.on))
    return;
  marks_start();
  witnesses_start();
}

void leaks_start_with_libc(void) {
  if (!detects_leaks)
    return;
  modules_refresh();
  world_start();
  // Being the first to register, it runs after all destructors.
  if (block->options.leaks.at_exit)
    __cxa_atexit(on_exit_handlers_done, 0, 0);
}
