// The template: forks children, waits for them, and kills them when told to.
#include "child/server/server.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

bool serving;

// Not 0 only while it names our own unreaped child.
static volatile int child_pid;
static long parent_pid, template_pid;

// _Fork, which runs none of the program's atfork handlers. Before glibc 2.34 it has to be fork.
static int (*fork_child)(void);

// Kept here, or LeakSanitizer would report it.
static volatile locale_t warm_locale;

// The program's own settings, which each child gets back.
static struct kernel_action cancel_action, child_action;
static u64 program_mask;

static void kill_child(void) {
  if (child_pid > 0) {
    SYS(kill, -child_pid, SIGKILL);
    SYS(kill, child_pid, SIGKILL);
  }
}

HANDLER static void on_cancel(void) {
  if (SYS(getppid, 0) != parent_pid) {
    kill_child();
    leave_with_parent();
  }
  if (mailbox->cancel == mailbox->request)
    kill_child();
}

static void become_template(void) {
  parent_pid = SYS(getppid, 0);
  template_pid = SYS(getpid, 0);
  install_handler(host.cancel_signal, on_cancel, SA_RESTART, &cancel_action);
  SYS(rt_sigprocmask, SIG_UNBLOCK, &(u64){signal_bit(host.cancel_signal)}, &program_mask, 8);
  SYS(rt_sigaction, SIGCHLD, &(struct kernel_action){0}, &child_action, 8);
  SYS(prctl, PR_SET_PDEATHSIG, host.cancel_signal);
  finish_request(STOP_READY);
}

// Each child leads a process group, so that most of what it forks ends at one stroke.
static void leave_template(void) {
  SYS(setpgid, 0, 0);
  SYS(prctl, PR_SET_PDEATHSIG, SIGKILL);
  if (SYS(getppid, 0) != template_pid)
    SYS(exit_group, 0);
  SYS(rt_sigaction, host.cancel_signal, &cancel_action, 0, 8);
  if (child_action.handler || (child_action.flags & SA_NOCLDWAIT))
    SYS(rt_sigaction, SIGCHLD, &child_action, 0, 8);
  if (program_mask & signal_bit(host.cancel_signal))
    SYS(rt_sigprocmask, SIG_SETMASK, &program_mask, 0, 8);
  if (!mailbox->reuse)
    close_descriptors(FD_FUZZER_IN, FD_STDIN);
}

static int reap_child(void) {
  int pid = child_pid, status = 0;
  siginfo_t info;
  while (SYS(waitid, P_PID, pid, &info, WEXITED | WNOWAIT, 0) == -EINTR) {
  }
  SYS(kill, -pid, SIGKILL);
  child_pid = mailbox->child = 0;
  struct rusage usage = {0};
  SYS(wait4, pid, &status, 0, &usage);
  if (block->run.snapshot_done_at > now())
    block->run.snapshot_done_at = now();
  orphans_kill(false);
  if (input_is_open())
    note_usage(&usage);
  return status;
}

// Measures the least that a new process costs, so that the parent can tell the user what not rewinding costs.
static void time_a_fork(void) {
  for (int i = 0; i < 3; i++) {
    u64 started = now();
    int pid = fork_child();
    if (pid == 0)
      SYS(exit_group, 0);
    while (pid > 0 && SYS(wait4, pid, 0, 0, 0) == -EINTR) {
    }
    u64 took = now() - started;
    if (!i || took < block->run.fork_ns)
      block->run.fork_ns = took;
  }
}

// Returns in each new child. One that is to be reused fetches its own inputs.
static void become_child(void) {
  become_template();
  bool reuse = mailbox->reuse;
  for (;;) {
    if (host.translates)
      code_warm_up();
    if (reuse) {
      await_request();
    } else {
      await_input();
      input_begin();
    }
    mailbox->faults = 0;
    if (reuse)
      mailbox->cpu = 0;
    int pid = fork_child();
    if (pid == 0) {
      leave_template();
      return;
    }
    if (pid < 0)
      fail("cannot fork: raise ulimit -u, or free some memory");
    child_pid = mailbox->child = pid;
    int status = reap_child();
    if (reuse && block->run.give_up && !block->run.fork_ns)
      time_a_fork();
    // If that fails, the parent sends this template no further input.
    files_ask(FILES_UNDO_CHILD, FILES_UNKNOWN);
    if (input_is_open())
      answer(status);
    else if (mailbox->request != mailbox->done && block->run.cause == CAUSE_FAILURE)
      finish_request(STOP_RAN);
  }
}

void serve(void) {
  static bool begun;
  if (begun)
    return;
  begun = true;
  serving = block->options.serve && template_to_be;
  template_to_be = 0;
  edges_attach();
  if (serving) {
    early_survey(orphans_adopt());
    input_start();
    loop_record_attach();
    if (!(fork_child = dlsym(RTLD_NEXT, "_Fork")))
      fork_child = fork;
    dlerror();
  }
  harness_start();
  // libc keeps locale files that are in use, so the program's setlocale will not load them again.
  if (serving && block->options.warm_locale) {
    int error = errno;
    warm_locale = newlocale(LC_ALL_MASK, "", 0);
    if (!warm_locale)
      warm_locale = newlocale(LC_CTYPE_MASK, "", 0);
    errno = error;
  }
  runtime_snapshot();
  if (!serving)
    return;

  for (int fd = FD_FUZZER_IN; fd <= FD_STDIN; fd++)
    SYS(fcntl, fd, F_SETFD, FD_CLOEXEC);
  if (mailbox->reuse) {
    rewind_from_here(become_child);
  } else {
    code_warm_up();
    become_child();
  }
}
