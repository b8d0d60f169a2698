// Calls that start a thread or a process. Each is made in the trap's handler, where all registers are known.
#include "child/rewind/files.h"
#include "child/rewind/memory.h"
#include "child/rewind/process.h"
#include "child/rewind/start_up.h"

#include <errno.h>
#include <sched.h>
#include <sys/wait.h>

#define THREAD_FLAGS                                                                                                   \
  (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM | CLONE_SETTLS |                   \
   CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID)
#define FORK_FLAGS (CSIGNAL | CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID | CLONE_PARENT_SETTID)
#define BORROWS_MEMORY (CLONE_VM | CLONE_VFORK)

static bool has_forked;
static long siblings_at_first_fork;
THREAD_LOCAL bool child_shares_memory;

bool is_spawning(long number) { return number == SYS_clone || number == SYS_fork || number == SYS_vfork; }
bool starts_thread(const struct call *c) { return c->number == SYS_clone && (u32)c->arguments[0] == THREAD_FLAGS; }

// The template adopts orphans, so its list of children grows if an input has left one. This gives that list's length.
static long measure_siblings(void) {
  char text[KIB(4)];
  return read_of_task(SYS(getppid, 0), "/children", text, sizeof text);
}

bool children_may_live(void) { return has_forked; }

bool children_are_gone(void) {
  long reaped = -ECHILD;
  while (has_forked && (reaped = SYS(wait4, -1, 0, WNOHANG | __WALL, 0)) > 0) {
  }
  return !has_forked ||
         (reaped == -ECHILD && siblings_at_first_fork > 0 && measure_siblings() == siblings_at_first_fork);
}

_Noreturn static void begin_process(const ucontext_t *context) {
  limits_make_real();
  if (!child_shares_memory) {
    trap_disarm(false);
    close_descriptors(FD_FUZZER_IN, ~0u);
  }
  context_resume(context);
}

static long start_process(const struct call *c, const ucontext_t *context) {
  struct clone_call asked = c->number == SYS_clone ? clone_call_of(c->arguments) : (struct clone_call){SIGCHLD};
  // The subprocess of vfork itself would overwrite this handler's frame.
  bool borrows = asked.stack && (asked.flags & ~FORK_FLAGS) == BORROWS_MEMORY;
  if (c->number == SYS_vfork || (!borrows && (asked.flags & ~FORK_FLAGS)))
    return CANNOT_UNDO(asked.flags & CLONE_THREAD ? GIVE_UP_THREADS : GIVE_UP_FORK);
  // A fork shares the written pages, and so hides them. Its memory outlives it while anyone reads its files in /proc.
  if (!borrows && !pages_note_written())
    return CANNOT_UNDO(GIVE_UP_FORK);
  memory_file_make_real();
  process_expect_signals();
  if (!has_forked)
    siblings_at_first_fork = measure_siblings();
  has_forked = true;
  child_shares_memory = borrows;
  long pid = clone_onto(asked, begin_process, context_for_child(context, spawn_stack().end, asked.stack));
  child_shares_memory = false;
  return pid;
}

void spawn_from(ucontext_t *context) {
  struct call c = {trapped_number(context)};
  trapped_arguments(context, c.arguments);
  bool taken = calls_lock();
  if (start_up_ends_at(&c))
    taken = calls_lock();
  if (trap_is_armed()) {
    // No signal may reach the subprocess before it is on the program's stack. Leaving the handler unblocks them.
    block_all_signals();
    long result = starts_thread(&c) ? thread_start(&c, context) : start_process(&c, context);
    if (!cannot_undo(result)) {
      trapped_return(context, result);
      return calls_unlock(taken);
    }
    stop_rewinding_for(&c, result);
  }
  trapped_repeat(context);
  calls_unlock(taken);
}
