// Turns deadly signals into findings, and notes the program's own handlers.
#include "child/libc/libc.h"

#include <signal.h>

#define SIGNAL_STACK_SIZE KIB(128)

bool program_has_handlers, traps_functions;
long static_pid;
static u64 kept_signals;

HANDLER static void on_deadly_signal(int signal, siginfo_t *info, void *context) {
  bool from_kernel = info->si_code > 0;
  // A forked subprocess that raises a signal itself, as in a death test, means it for its parent. That is no finding.
  if (!from_kernel && (in_forked_child || (static_pid && static_pid != SYS(getpid, 0)))) {
    die_of(signal);
    return;
  }
  if (signal == SIGABRT)
    panic_report_at_abort();
  host_note_interruption(context);
  struct bug_info s = {BUG_SIGNAL, .signal = signal, .pc = context_pc(context), .bp = context_bp(context),
                       .sp = context_sp(context)};
  s.other = from_kernel;
  s.other2 = from_kernel && !host_has_page_fault(info, context);
  s.address = from_kernel ? (uptr)info->si_addr : 0;
  if (from_kernel && (signal == SIGSEGV || signal == SIGBUS) && !s.other2) {
    s.access = context_access(context);
    // The stack pointer itself is out of bounds, or about to be.
    if (s.address + PAGE > s.sp && s.address < s.sp + KIB(64) && !(holds(window_stack, s.sp) && s.address >= STACK_TOP))
      s.bug = BUG_STACK_OVERFLOW;
  }
  if (s.address == s.pc && readable(s.sp))
    host_note_wild_call(context);
  report(s);
}

// The deadly signals whose option, such as handle_segv, has at least this value.
static u64 signals_handled_from(int least) {
  const struct address_options *o = &block->options.asan;
  const int levels[] = {[SIGSEGV] = o->handle_segv,  [SIGBUS] = o->handle_sigbus, [SIGFPE] = o->handle_sigfpe,
                        [SIGILL] = o->handle_sigill, [SIGABRT] = o->handle_abort, [SIGTRAP] = o->handle_sigtrap};
  u64 set = 0;
  for (int signal = 1; signal < (int)COUNT_OF(levels); signal++)
    set |= levels[signal] >= least ? signal_bit(signal) : 0;
  return set;
}

// A handler for stack overflows needs a stack of its own.
uptr signal_stack_start(void) {
  if (!explaining || !signals_handled_from(1))
    return 0;
  long stack = SYS(mmap, 0, SIGNAL_STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (call_failed(stack))
    return 0;
  if (reserve_watcher)
    reserve_watcher(stack, SIGNAL_STACK_SIZE);
  SYS(sigaltstack, (&(stack_t){(void *)stack, 0, SIGNAL_STACK_SIZE}), 0);
  return stack;
}

void signal_stack_stop(uptr stack) {
  if (!stack)
    return;
  SYS(sigaltstack, (&(stack_t){0, SS_DISABLE, 0}), 0);
  store_forget(stack, stack + SIGNAL_STACK_SIZE);
  SYS(munmap, stack, SIGNAL_STACK_SIZE);
}

void signals_start(void) {
  if (!signal_stack_start())
    return;
  kept_signals = signals_handled_from(block->options.asan.allow_user_segv_handler ? 2 : 1);
  for (int signal = 1; signal < 32; signal++)
    if ((signals_handled_from(1) & signal_bit(signal)) && !(signal == host.trap_signal && traps_functions))
      install_handler(signal, on_deadly_signal, SA_ONSTACK | SA_NODEFER, 0);
}

// Under an emulator the program's handlers are called by way of ours, which aligns the stack.
static sighandler_t program_handlers[NSIG];

HANDLER static void call_handler(int signal, siginfo_t *info, void *context) {
  ((void (*)(int, siginfo_t *, void *))(uptr)program_handlers[signal])(signal, info, context);
}
#define BY_WAY_OF_OURS ((sighandler_t)(uptr)call_handler)

// Returns the handler to install.
static sighandler_t note_handler(int signal, sighandler_t handler) {
  if ((uptr)handler < PAGE || handler == SIG_ERR || (u32)signal >= NSIG)
    return handler;
  program_has_handlers = true;
  program_handles_faults |= signal == SIGSEGV;
  if (!host.misaligns_handlers)
    return handler;
  program_handlers[signal] = handler;
  return BY_WAY_OF_OURS;
}

INLINE sighandler_t handler_of(int signal) {
  return host.misaligns_handlers && (u32)signal < NSIG ? program_handlers[signal] : 0;
}

INLINE bool is_kept(int signal) { return signal > 0 && signal < 32 && (kept_signals & signal_bit(signal)); }

REPLACE(int, sigaction, (int signal, const struct sigaction *action, struct sigaction *old)) {
  // In a static guest, our libc would write errno into the other libc's thread-local storage. So a call that must fail
  // does so here. glibc keeps 32 and 33 for itself.
  if (host.restarts_libc &&
      (signal < 1 || signal >= NSIG || signal == SIGKILL || signal == SIGSTOP || signal == 32 || signal == 33))
    return -1;
  sighandler_t before = handler_of(signal);
  struct sigaction ours;
  if (is_kept(signal))
    action = 0;
  if (action) {
    check_range("sigaction", &action->sa_handler, sizeof action->sa_handler, ACCESS_READ);
    ours = *action;
    ours.sa_handler = note_handler(signal, action->sa_handler);
    if (host.fault_signal)
      sigdelset(&ours.sa_mask, host.fault_signal);
  }
  if (old)
    check_range("sigaction", old, sizeof *old, ACCESS_WRITE);
  int result = REAL(sigaction)(signal, action ? &ours : 0, old);
  if (result == 0 && old && old->sa_handler == BY_WAY_OF_OURS)
    old->sa_handler = before;
  return result;
}

void signals_watch_for_races(void) {
  u64 wanted = signals_handled_from(1) & ~signal_bit(host.trap_signal);
  for (int signal = 1; !explaining && signal < 32; signal++) {
    struct sigaction old, ours = {.sa_sigaction = on_deadly_signal, .sa_flags = SA_SIGINFO | SA_NODEFER};
    if ((wanted & signal_bit(signal)) && REAL(sigaction)(signal, 0, &old) == 0 && old.sa_handler == SIG_DFL)
      REAL(sigaction)(signal, &ours, 0);
  }
}

#define SETS_HANDLER(name)                                                                                             \
  REPLACE(sighandler_t, name, (int signal, sighandler_t handler)) {                                                    \
    if (is_kept(signal))                                                                                               \
      return SIG_DFL;                                                                                                  \
    sighandler_t before = handler_of(signal), old = REAL(name)(signal, note_handler(signal, handler));                 \
    return old == BY_WAY_OF_OURS ? before : old;                                                                       \
  }
SETS_HANDLER(signal)
SETS_HANDLER(bsd_signal)
SETS_HANDLER(sysv_signal)
SETS_HANDLER(__sysv_signal)
SETS_HANDLER(sigset)

REPLACE(int, sigaltstack, (const stack_t *stack, stack_t *old)) {
  if (stack && !(stack->ss_flags & SS_DISABLE))
    remember_fibre((uptr)stack->ss_sp, stack->ss_size);
  return REAL(sigaltstack)(stack, old);
}
