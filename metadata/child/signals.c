// Turns deadly signals into findings, and notes the program's own handlers.
#include "metadata/child/runtime.h"

#include <signal.h>
#include <ucontext.h>

#define SIGNAL_STACK_SIZE KIB(128)

bool program_has_handlers, program_handles_faults;

static void on_deadly_signal(int signal, siginfo_t *info, void *argument) {
  const greg_t *registers = ((ucontext_t *)argument)->uc_mcontext.gregs;
  enum { PAGE_FAULT = 14, FAULT_WRITE = 2 };
  struct suspicion s = {BUG_SIGNAL, .signal = signal, .pc = registers[REG_RIP], .bp = registers[REG_RBP],
                        .sp = registers[REG_RSP]};
  bool from_kernel = info->si_code > 0;
  // A child that raises a signal, as in a death test, is talking to its parent.
  if (!from_kernel && in_forked_child) {
    die_of(signal);
    return;
  }
  s.address = from_kernel ? (uptr)info->si_addr : 0;
  if (from_kernel && (signal == SIGSEGV || signal == SIGBUS) && registers[REG_TRAPNO] == PAGE_FAULT) {
    s.access = registers[REG_ERR] & FAULT_WRITE ? ACCESS_WRITE : ACCESS_READ;
    // The stack pointer itself is out of bounds, or about to be.
    if (s.address + PAGE > s.sp && s.address < s.sp + KIB(64) && !(holds(window_stack, s.sp) && s.address >= STACK_TOP))
      s.bug = BUG_STACK_OVERFLOW;
  }
  report(s);
}

// A handler for stack overflows needs a stack of its own.
uptr signal_stack_start(void) {
  if (!explaining || !block->options.handle_signals)
    return 0;
  long stack = SYS(mmap, 0, SIGNAL_STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (stack < 0)
    return 0;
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
  for (int signal = 1; signal < 32; signal++)
    if (block->options.handle_signals & signal_bit(signal))
      install_handler(signal, on_deadly_signal, SA_ONSTACK | SA_NODEFER, 0);
}

static void note_handler(int signal, sighandler_t handler) {
  if (handler == SIG_DFL || handler == SIG_IGN)
    return;
  program_has_handlers = true;
  program_handles_faults |= signal == SIGSEGV;
}

REPLACE(int, sigaction, (int signal, const struct sigaction *action, struct sigaction *old)) {
  if (action) {
    check_range("sigaction", &action->sa_handler, sizeof action->sa_handler, ACCESS_READ);
    note_handler(signal, action->sa_handler);
  }
  if (old)
    check_range("sigaction", old, sizeof *old, ACCESS_WRITE);
  return REAL(sigaction)(signal, action, old);
}

#define SETS_HANDLER(name)                                                                                             \
  REPLACE(sighandler_t, name, (int signal, sighandler_t handler)) {                                                    \
    note_handler(signal, handler);                                                                                     \
    return REAL(name)(signal, handler);                                                                                \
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
