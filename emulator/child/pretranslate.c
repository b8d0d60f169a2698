// Has QEMU translate in the template what its children have run, so that later ones inherit that. The template jumps to
// each block, and the plugin's signal stops it before the first instruction.
#include "child/server/hooks.h"

#include <signal.h>

static uptr home;

HANDLER static void on_pretranslated(int signal, siginfo_t *info, void *context) {
  (void)signal, (void)info;
  uptr next = HYPER(SERVICE_PRETRANSLATE, 0);
  home = home ? home : context_code(context);
  context_jump(context, next ? next : home);
}

void code_warm_up(void) {
  // A child may have run what is no code here.
  static const int signals[] = {FAULT_SIGNAL, SIGSEGV, SIGBUS};
  struct kernel_action actions[COUNT_OF(signals)];
  u64 mask = 0, others = ~0ull;
  if (!HYPER(SERVICE_HAS_UNTRANSLATED, 0))
    return;
  for (uptr i = 0; i < COUNT_OF(signals); i++) {
    install_handler(signals[i], on_pretranslated, 0, &actions[i]);
    others &= ~signal_bit(signals[i]);
  }
  SYS(rt_sigprocmask, SIG_SETMASK, &others, &mask, 8);
  home = 0;
  SYS(tgkill, SYS(getpid, 0), SYS(gettid, 0), FAULT_SIGNAL);
  for (uptr i = 0; i < COUNT_OF(signals); i++)
    SYS(rt_sigaction, signals[i], &actions[i], 0, 8);
  SYS(rt_sigprocmask, SIG_SETMASK, &mask, 0, 8);
}
