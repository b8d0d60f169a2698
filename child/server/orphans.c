// No process of one input may outlive it, or its findings would be blamed on the next input. Killing the process group
// misses one that has called setsid, but the template adopts every orphan.
#include "child/server/server.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static int helpers[256];
static uptr helper_count;
static bool found;

static bool has_child(int kind, int pid) {
  siginfo_t info;
  return HOST_SYS(waitid, kind, pid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL, 0) == 0;
}

static void note_helper(int pid) {
  if (!has_child(P_PID, pid))
    return;
  if (helper_count == COUNT_OF(helpers))
    fail("has more than 256 children before its first input: start them later");
  helpers[helper_count++] = pid;
}

bool orphans_adopt(void) {
  if (has_child(P_ALL, 0))
    each_number_in(PROC_FOLDER, note_helper);
  HOST_SYS(prctl, PR_SET_CHILD_SUBREAPER, 1);
  return helper_count;
}

static void kill_orphan(int pid) {
  for (uptr i = 0; i < helper_count; i++)
    if (helpers[i] == pid)
      return;
  // It is our unreaped child, so the pid is ours. One that has taken another user's rights is out of reach.
  if (pid <= 0 || !has_child(P_PID, pid) || SYS(kill, pid, SIGKILL) < 0)
    return;
  found = true;
  while (SYS(wait4, pid, 0, __WALL, 0) == -EINTR) {
  }
}

void orphans_kill(bool helpers_too) {
  if (helpers_too)
    helper_count = 0;
  // The children of each come to us in turn.
  for (found = true; found && has_child(P_ALL, 0);) {
    found = false;
    each_number_in(PROC_FOLDER, kill_orphan);
  }
}
