// libFuzzer's handlers allocate, and so must not interrupt the allocator. A signal that does is sent again a little
// later.
#include "child/libfuzzer/libfuzzer.h"

#include <signal.h>
#include <time.h>

#define RETRY_NS 200000

static void (*fuzzers_handlers[32])(int, siginfo_t *, void *);
static int retry_timers[32];

static void on_interruption(int signal, siginfo_t *info, void *context) {
  // That time is not the input's.
  if (signal == SIGALRM && waits_for_judge)
    return;
  if (holds(runtime_code(), context_pc(context)) || heap_lock || traces_lock || report_lock)
    SYS(timer_settime, retry_timers[signal], 0, (&(struct itimerspec){.it_value = {0, RETRY_NS}}), 0);
  else
    fuzzers_handlers[signal](signal, info, context);
}

EXPORT int FOR_LIBFUZZER(sigaction)(int signal, const struct sigaction *action, struct sigaction *old) {
  if (!action || (signal != SIGALRM && signal != SIGINT && signal != SIGTERM)) {
    // Its handler for SIGSEGV calls ours, so a freed huge chunk need not be poisoned for its sake.
    bool handles_faults = program_handles_faults;
    int result = sigaction(signal, action, old);
    program_handles_faults = handles_faults;
    return result;
  }
  struct sigevent retry = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal};
  if (SYS(timer_create, CLOCK_MONOTONIC, &retry, &retry_timers[signal]) < 0)
    fail("cannot make a timer: raise ulimit -i");
  struct sigaction ours = *action;
  fuzzers_handlers[signal] = action->sa_sigaction;
  ours.sa_sigaction = on_interruption;
  return sigaction(signal, &ours, old);
}
