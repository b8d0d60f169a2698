// Signals, timers, the working directory and the umask.
//
// The signals of the trap and of orders to threads are kept out of every mask.
#include "child/rewind/process.h"
#include "child/rewind/files.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/time.h>

#define SIGNALS 64

static NOT_REWOUND struct process {
  struct kernel_action actions[SIGNALS + 1];
  u64 mask;
  u64 self_resetting; // handlers that change by being called
  stack_t signal_stack;
  long umask, dumpable;
  char name[16];
  struct changes {
    u64 actions, sent_to_threads;
    bool signals, signal_stack, interval_timers, directory, umask, controls;
    uptr timer_count;
    int timers[32];
  } changed;
  bool has_directory;
} *process;

// Those of our signals that the program believes it has blocked.
static THREAD_LOCAL u64 own_blocked;

static u64 own_signals(void) {
  return signal_bit(host.trap_signal) | (host.follows_spawns ? signal_bit(ORDER_SIGNAL) : 0);
}

void process_snapshot(void) { process = reserve_not_rewound(sizeof *process); }

static long set_action(int signal, struct kernel_action action, long old) {
  action.mask &= ~own_signals();
  return SYS(rt_sigaction, signal, &action, old, 8);
}

long process_set_action(const struct call *c) {
  const long *a = c->arguments;
  long result = a[1] && readable(a[1]) && a[3] == 8 ? set_action((int)a[0], *(const struct kernel_action *)a[1], a[2])
                                                    : perform(c);
  if (result == 0 && a[2])
    crashes_hide_handler((struct kernel_action *)a[2]);
  return result;
}

// Done in the child, which has the program's own settings back.
void process_adopt(void) {
  process->changed = (struct changes){0};
  process->has_directory = false;
  SYS(prctl, PR_GET_NAME, process->name);
  process->dumpable = SYS(prctl, PR_GET_DUMPABLE);
  for (int signal = 1; signal <= SIGNALS; signal++) {
    struct kernel_action *action = &process->actions[signal];
    SYS(rt_sigaction, signal, 0, action, 8);
    if (action->mask & own_signals())
      set_action(signal, *action, 0);
    if (action->flags & SA_RESETHAND)
      process->self_resetting |= signal_bit(signal);
  }
  SYS(rt_sigprocmask, SIG_UNBLOCK, &(u64){own_signals()}, &process->mask, 8);
  process->mask &= ~own_signals();
  SYS(sigaltstack, 0, &process->signal_stack);
  process->umask = SYS(umask, 0);
  SYS(umask, process->umask);
}

static long change_mask(int how, const u64 *set, u64 *old) {
  u64 blocked = own_blocked;
  u64 allowed = set ? *set & ~own_signals() : 0;
  if (set && how == SIG_UNBLOCK)
    own_blocked &= ~*set;
  else if (set)
    own_blocked = (how == SIG_BLOCK ? blocked : 0) | (*set & own_signals());
  long result = SYS(rt_sigprocmask, how, set ? &allowed : 0, old, 8);
  if (result == 0 && old && blocked)
    *old |= blocked;
  return result;
}

static bool remember_directory(void) {
  if (!process->has_directory) {
    long fd = SYS(open, ".", O_PATH);
    process->has_directory = fd >= 0 && SYS(dup3, fd, FD_DIRECTORY, O_CLOEXEC) >= 0;
    SYS(close, fd);
  }
  return process->changed.directory = process->has_directory;
}

long process_wait(const struct call *c) {
  struct call own = *c;
  long pair[2], *mask = 0;
  if (c->number == SYS_pselect6 && c->arguments[5]) {
    copy_bytes(mask = pair, (const void *)c->arguments[5], sizeof pair);
    own.arguments[5] = (long)pair;
  } else if (c->number == SYS_rt_sigsuspend || c->number == SYS_rt_sigtimedwait) {
    mask = &own.arguments[0];
  } else if (c->number == SYS_ppoll || c->number == SYS_epoll_pwait) {
    mask = &own.arguments[c->number == SYS_ppoll ? 3 : 4];
  }
  u64 signals;
  if (mask && *mask && readable(*mask)) {
    signals = *(const u64 *)*mask & ~own_signals();
    *mask = (long)&signals;
  }
  return perform_waiting(&own);
}

void process_expect_signals(void) { process->changed.signals = true; }

long process_call(const struct call *c) {
  const long *a = c->arguments;
  struct changes *changed = &process->changed;
  switch (c->number) {
  case SYS_rt_sigaction:
    if ((int)a[0] == host.trap_signal || (host.follows_spawns && (int)a[0] == ORDER_SIGNAL && a[1]))
      return CANNOT_UNDO(GIVE_UP_SIGNALS);
    if (a[1] && (int)a[0] >= 1 && (int)a[0] <= SIGNALS) {
      changed->signals = true;
      changed->actions |= signal_bit((int)a[0]);
    }
    return process_set_action(c);
  case SYS_rt_sigprocmask:
    changed->signals |= a[1] != 0;
    return change_mask((int)a[0], (const u64 *)a[1], (u64 *)a[2]);
  case SYS_rt_sigsuspend:
  case SYS_rt_sigtimedwait:
    return process_wait(c);
  case SYS_tkill:
  case SYS_tgkill: {
    int signal = (int)a[c->number == SYS_tkill ? 1 : 2];
    changed->sent_to_threads |= signal >= 1 && signal <= SIGNALS ? signal_bit(signal) : 0;
    return perform_waiting(c);
  }
  case SYS_prctl:
    changed->controls = true;
    break;
  case SYS_sigaltstack:
    changed->signal_stack |= a[0] != 0;
    break;
  case SYS_alarm:
  case SYS_setitimer:
    changed->interval_timers = changed->signals = true;
    break;
  case SYS_timer_create: {
    if (changed->timer_count == COUNT_OF(changed->timers))
      return CANNOT_UNDO(GIVE_UP_SIGNALS);
    long result = perform(c);
    if (result == 0)
      changed->timers[changed->timer_count++] = *(const int *)a[2];
    changed->signals = true;
    return result;
  }
  case SYS_chdir:
  case SYS_fchdir:
    if (!remember_directory())
      return CANNOT_UNDO(GIVE_UP_DESCRIPTORS);
    break;
  case SYS_umask:
    // The input file must not be made under the program's umask.
    memory_file_make_real();
    changed->umask = true;
    break;
  default:
    break;
  }
  return perform(c);
}

void process_block_signals(void) {
  // A handler that ends in exit leaves its signal blocked, with no call to show for it.
  process->changed.signals |= program_has_handlers || process->self_resetting;
  // Under the snapshot's own mask, any call may have left a signal pending, as a write does SIGPIPE.
  process->changed.signals |= process->mask != 0;
  if (process->changed.signals)
    block_all_signals();
}

// Ignoring a signal discards it in every thread, and so also in those that are parked.
static void discard_everywhere(u64 signals) {
  for (; signals; signals &= signals - 1) {
    struct kernel_action action = {0};
    if (SYS(rt_sigaction, __builtin_ctzll(signals) + 1, &(struct kernel_action){(uptr)SIG_IGN}, &action, 8) == 0)
      SYS(rt_sigaction, __builtin_ctzll(signals) + 1, &action, 0, 8);
  }
}

void process_undo(void) {
  struct changes *changed = &process->changed;
  for (int timer = ITIMER_REAL; changed->interval_timers && timer <= ITIMER_PROF; timer++)
    SYS(setitimer, timer, &(struct itimerval){0}, 0);
  for (uptr i = 0; i < changed->timer_count; i++)
    SYS(timer_delete, changed->timers[i]);
  for (u64 left = changed->actions | process->self_resetting; left; left &= left - 1)
    set_action(__builtin_ctzll(left) + 1, process->actions[__builtin_ctzll(left) + 1], 0);
  if (threads_exist())
    discard_everywhere(changed->sent_to_threads | signal_bit(SIGPIPE));
  if (changed->signal_stack)
    SYS(sigaltstack, &process->signal_stack, 0);
  if (changed->signals) {
    while (SYS(rt_sigtimedwait, &(u64){~0ull}, 0, &(struct timespec){0}, 8) > 0) {
    }
    SYS(rt_sigprocmask, SIG_SETMASK, &process->mask, 0, 8);
  }
  if (changed->directory)
    SYS(fchdir, FD_DIRECTORY);
  if (changed->umask)
    SYS(umask, process->umask);
  if (changed->controls) {
    SYS(prctl, PR_SET_NAME, process->name);
    SYS(prctl, PR_SET_DUMPABLE, process->dumpable);
  }
  *changed = (struct changes){0};
}
