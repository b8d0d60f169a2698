// Has the reporter explain a finding, or answer a question. The other half is internal/frontend/alone.
#include "child/alone/alone.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define HELPER_STACK KIB(64)

__attribute__((weak, visibility("default"))) const char *__lsan_default_suppressions(void);
// glibc's clone, under the name that no program replaces.
int __clone(int (*function)(void *), void *stack, int flags, void *argument, ...);

// The program may have forked since, or closed the socket and reused its number.
static struct {
  long socket, pid;
  u64 inode;
} reporter;

struct launch {
  int socket;
  const char **argv;
  u8 *stack;
};

static int become_reporter(void *argument) {
  const struct launch *l = argument;
  // In a session of its own, it outlives a Ctrl-C after which libFuzzer still has something to print.
  SYS(setsid, 0);
  SYS(dup2, l->socket, 0);
  SYS(fcntl, 0, F_SETFD, 0);
  if (SYS(close_range, 1, ~0u, 0) < 0)
    for (int fd = 1; fd < 1024; fd++)
      SYS(close, fd);
  // Go insists on three standard descriptors, and there may be no /dev/null.
  SYS(pipe2, (int[2]){0}, 0);
  execute_reporter(l->argv);
  return 0;
}

// This process ends at once, so that the reporter is not the program's child. Its own end sends no signal.
static int orphan_reporter(void *argument) {
  struct launch *l = argument;
  __clone(become_reporter, l->stack + HELPER_STACK, CLONE_VM | CLONE_VFORK, l);
  return 0;
}

static u64 inode_of(long fd) {
  struct stat status = {0};
  SYS(fstat, fd, &status);
  return S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

static void start_reporter(void) {
  static char path[PAGE];
  static u8 *stacks;
  stacks = stacks ? stacks : reserve(0, 2 * HELPER_STACK, PROT_READ | PROT_WRITE);
  if (!*path && SYS(readlink, "/proc/self/exe", path, sizeof path - 1) < 0)
    copy_text((u8 *)path, sizeof path, (const char *)getauxval(AT_EXECFN));
  const char *suppressions = __lsan_default_suppressions ? __lsan_default_suppressions() : 0;
  const char *argv[] = {REPORTER_NAME,
                        path,
                        address_options[0],
                        address_options[1],
                        leak_options[0],
                        leak_options[1],
                        suppressions ? suppressions : "",
                        address_suppressions,
                        0};
  int pair[2] = {-1, -1};
  reporter.socket = -1;
  if (SYS(socketpair, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
    return;
  // The program's handlers must not run in a process that shares its memory.
  u64 mask = block_all_signals();
  int helper = __clone(orphan_reporter, stacks + 2 * HELPER_STACK, CLONE_VM | CLONE_VFORK,
                       &(struct launch){pair[1], argv, stacks});
  if (helper > 0)
    SYS(wait4, helper, 0, __WALL, 0);
  SYS(rt_sigprocmask, SIG_SETMASK, &mask, 0, 8);
  SYS(close, pair[1]);
  // Out of the way of the numbers that the program expects to get.
  long moved = SYS(fcntl, pair[0], F_DUPFD_CLOEXEC, FD_BLOCK);
  if (moved >= 0)
    SYS(close, pair[0]);
  reporter.socket = moved >= 0 ? moved : pair[0];
  reporter.pid = SYS(getpid, 0);
  reporter.inode = inode_of(reporter.socket);
}

static bool transfer(bool sends, void *bytes, uptr size) {
  for (u8 *at = bytes, *end = at + size; at < end;) {
    long done = sends ? SYS(sendto, reporter.socket, at, end - at, MSG_NOSIGNAL, 0, 0)
                      : SYS(read, reporter.socket, at, end - at);
    if (done <= 0 && done != -EINTR)
      return false;
    at += done > 0 ? done : 0;
  }
  return true;
}
#define SEND(object) transfer(true, &(object), sizeof(object))
#define RECEIVE(object) transfer(false, &(object), sizeof(object))

static bool print_reply(const struct reply *r) {
  u8 piece[512];
  for (uptr left = r->text_size, size; (size = smaller(left, sizeof piece)); left -= size) {
    if (!transfer(false, piece, size))
      return false;
    for (long done = 0, got = 0; done < (long)size && (got >= 0 || got == -EINTR); done += got > 0 ? got : 0)
      got = SYS(write, r->is_for_stdout ? 1 : report_fd, piece + done, size - done);
  }
  return true;
}

static bool converse(struct finding *f, struct leak_list *list) {
  bool has_rules = f->bug == BUG_LEAK, has_list = has_rules || block->questions.question == ASK_PROFILE;
  struct reply r = {0};
  bool ok = SEND(*f) && SEND(block->questions) && (!has_list || SEND(*list)) && (!has_rules || SEND(block->leak_rules));
  ok = ok && RECEIVE(r) && RECEIVE(block->questions) && (!has_rules || RECEIVE(block->leak_rules));
  if (ok)
    mailbox->leak_salt = r.leak_salt;
  return ok && print_reply(&r) && transfer(false, &block->reports.echo, smaller(r.echo_size, sizeof(struct echo)));
}

void explain_alone(struct finding *f, struct leak_list *list) {
  int saved_errno = errno;
  bool is_running = reporter.pid == SYS(getpid, 0) && reporter.inode && reporter.inode == inode_of(reporter.socket);
  if (!is_running || !converse(f, list)) {
    start_reporter();
    if (!converse(f, list) && f->bug != BUG_QUESTION)
      print_text("ERROR: AddressSanitizer: a bug was found, but the process that writes its report does not start: "
                 "allow memfd_create and execveat, and raise ulimit -f, -n and -u\n");
  }
  errno = saved_errno;
}
