// A duplicate crash ends its input as an exit does, and costs neither a new child nor a confirming fork.
#include "child/gate/gate.h"
#include "child/rewind/process.h"

#define FAULTS                                                                                                         \
  (signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGFPE) | signal_bit(SIGILL) | signal_bit(SIGTRAP))

// Returns unless the crash is a duplicate.
static void crash_at(uptr pc, u32 kind, int signal, bool is_finding) {
  if (!host.follows_spawns || !trap_is_armed() || child_shares_memory || threads_exist() || !edge_map ||
      block->run.cause != CAUSE_NONE)
    return;
  u64 site = (pc << 16 ^ kind << 8 ^ (mailbox - block->mailboxes)) * 0x9e3779b97f4a7c15;
  block->run.crash_site = site = site >> 32 | site << 32 | 1ull << 63;
  if (gate_knows_crash(site, edge_map, block->options.map_size))
    rewind_at_crash(signal, is_finding);
}

static void on_finding(u32 bug) {
  uptr pc = 0;
  trace_walk(&pc, 1);
  crash_at(pc, NSIG + bug, SIGABRT, true);
}

HANDLER static void on_crash(int signal, siginfo_t *info, void *context) {
  (void)info;
  process_expect_signals();
  uptr pc = context_pc(context);
  // A fault in the runtime may have left its records half changed.
  if (signal == SIGABRT || !holds(runtime_code(), pc))
    crash_at(pc, signal, signal, false);
  die_of(signal);
}

void crashes_adopt(void) {
  if (!block->options.watch_crashes || !host.follows_spawns)
    return;
  finding_watcher = on_finding;
  for (u64 left = block->crashes.signals & (FAULTS | signal_bit(SIGABRT)); left; left &= left - 1) {
    struct kernel_action old = {0};
    SYS(rt_sigaction, __builtin_ctzll(left) + 1, 0, &old, 8);
    if (!old.handler)
      install_handler(__builtin_ctzll(left) + 1, on_crash, SA_NODEFER, 0);
  }
}

void crashes_hide_handler(struct kernel_action *told) {
  if (told->handler == (uptr)on_crash)
    *told = (struct kernel_action){0};
}
