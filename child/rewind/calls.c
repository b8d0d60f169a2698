// The allow-list of a rewinding worker: what it takes to undo each system call.
#include "child/rewind/rewind.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>

enum effect {
  UNKNOWN,
  HARMLESS,      // leaves nothing behind in the process
  ON_DESCRIPTOR, // the same, on the descriptor in its first argument
  ON_FILES,      // the same, but it may look at the input file
  OPENS,         // returns a new descriptor
  DESCRIPTORS,
  MEMORY,
  PROCESS,
  LIMITS,
  SPAWNS,
};

#define H(name) [SYS_##name] = HARMLESS,
#define D(name) [SYS_##name] = ON_DESCRIPTOR,
#define F(name) [SYS_##name] = ON_FILES,
#define O(name) [SYS_##name] = OPENS,
#define AS(effect, name) [SYS_##name] = effect,
// Effects on the file system outlast a forked worker too, so they count as none.
// clang-format off
static const u8 effects[] = {
  H(getpid) H(getppid) H(gettid) H(getuid) H(geteuid) H(getgid) H(getegid) H(getgroups) H(getresuid) H(getresgid)
  H(getpgrp) H(getpgid) H(getsid) H(getpriority) H(getrlimit) H(getrusage) H(getitimer) H(getcwd) H(getcpu) H(getrandom)
  H(uname) H(sysinfo) H(times) H(time) H(gettimeofday) H(clock_gettime) H(clock_getres) H(nanosleep) H(clock_nanosleep)
  H(pause) H(futex) H(sched_yield) H(sched_getaffinity) H(sched_getparam) H(sched_getscheduler) H(kill) H(tkill) H(tgkill)
  H(rt_sigpending) H(rt_sigtimedwait) H(rt_sigqueueinfo) H(timer_settime) H(timer_gettime) H(timer_getoverrun) H(wait4)
  H(waitid) H(mincore) H(msync) H(sync) H(restart_syscall) H(capget) H(get_mempolicy) H(sched_get_priority_min)
  H(sched_get_priority_max)
  D(read) D(write) D(pread64) D(pwrite64) D(readv) D(writev) D(preadv) D(pwritev) D(lseek) D(fstat) D(fstatfs) D(fsync)
  D(fdatasync) D(ftruncate) D(fallocate) D(fadvise64) D(fchmod) D(fchown) D(getdents64) D(fgetxattr) D(flock) D(sendto)
  D(recvfrom) D(sendmsg) D(connect) D(bind) D(listen) D(shutdown) D(getsockname) D(getpeername) D(getsockopt)
  D(setsockopt) D(epoll_wait) D(timerfd_settime) D(timerfd_gettime) D(preadv2) D(pwritev2) D(readahead) D(sync_file_range)
  D(flistxattr) D(fsetxattr)
  F(stat) F(lstat) F(newfstatat) F(statx) F(statfs) F(access) F(faccessat) F(faccessat2) F(readlink) F(readlinkat)
  F(getxattr) F(lgetxattr) F(unlink) F(unlinkat) F(rename) F(renameat) F(renameat2) F(link) F(linkat) F(symlink)
  F(symlinkat) F(mkdir) F(mkdirat) F(rmdir) F(chmod) F(fchmodat) F(chown) F(lchown) F(fchownat) F(truncate) F(utime)
  F(utimes) F(utimensat) F(poll) F(select) F(epoll_ctl) F(sendfile) F(splice) F(copy_file_range) F(listxattr)
  F(llistxattr) F(setxattr) F(lsetxattr) F(futimesat) F(mknod) F(mknodat) F(fchmodat2)
  O(open) O(openat) O(openat2) O(creat) O(dup) O(socket) O(accept) O(accept4) O(memfd_create) O(eventfd2) O(epoll_create)
  O(epoll_create1) O(timerfd_create) O(inotify_init1)
  AS(DESCRIPTORS, close) AS(DESCRIPTORS, close_range) AS(DESCRIPTORS, dup2) AS(DESCRIPTORS, dup3) AS(DESCRIPTORS, fcntl)
  AS(DESCRIPTORS, pipe) AS(DESCRIPTORS, pipe2) AS(DESCRIPTORS, socketpair)
  AS(MEMORY, mmap) AS(MEMORY, munmap) AS(MEMORY, mremap) AS(MEMORY, mprotect) AS(MEMORY, madvise) AS(MEMORY, brk)
  AS(PROCESS, rt_sigaction) AS(PROCESS, rt_sigprocmask) AS(PROCESS, rt_sigsuspend) AS(PROCESS, sigaltstack)
  AS(PROCESS, alarm) AS(PROCESS, setitimer) AS(PROCESS, timer_create) AS(PROCESS, timer_delete) AS(PROCESS, chdir)
  AS(PROCESS, fchdir) AS(PROCESS, umask)
  AS(LIMITS, setrlimit)
  AS(SPAWNS, clone) AS(SPAWNS, clone3) AS(SPAWNS, fork) AS(SPAWNS, vfork) AS(SPAWNS, execve) AS(SPAWNS, execveat)
};
// clang-format on

// Some calls are harmless or not, depending on their arguments.
static enum effect effect_of(const struct call *c) {
  const long *a = c->arguments;
  switch (c->number) {
  case SYS_prlimit64:
    return a[2] ? LIMITS : HARMLESS;
  case SYS_prctl:
    return a[0] == PR_GET_NAME || a[0] == PR_GET_DUMPABLE || a[0] == PR_CAPBSET_READ ? HARMLESS : UNKNOWN;
  case SYS_ppoll:
    return a[3] ? UNKNOWN : ON_FILES;
  case SYS_pselect6:
    return a[5] && *(const uptr *)a[5] ? UNKNOWN : ON_FILES;
  case SYS_ioctl: {
    u32 request = a[1];
    // A terminal's newer requests, such as the one behind isatty since glibc 2.42, say themselves that they only read.
    bool asks = request == TCGETS || request == TIOCGWINSZ || request == FIONREAD || request == TIOCGPGRP ||
                (_IOC_TYPE(request) == _IOC_TYPE(TCGETS) && _IOC_DIR(request) == _IOC_READ);
    return asks || !descriptor_is_inherited((int)a[0]) ? ON_DESCRIPTOR : UNKNOWN;
  }
  default:
    return (uptr)c->number < sizeof effects ? effects[c->number] : UNKNOWN;
  }
}

static long on_descriptor(const struct call *c) {
  int fd = (int)c->arguments[0];
  if (c->number == SYS_write && descriptor_is_null(fd))
    return c->arguments[2];
  if (memory_file_owns(fd))
    memory_file_materialise();
  return descriptor_is_open(fd) ? perform(c) : -EBADF;
}

static bool starts_thread(const struct call *c) {
  u64 flags = c->number == SYS_clone3 ? *(const u64 *)c->arguments[0] : c->number == SYS_clone ? c->arguments[0] : 0;
  return flags & CLONE_THREAD;
}

static long dispatch(const struct call *c) {
  long result = memory_file_call(c);
  if (result != NOT_MINE)
    return result;
  switch (effect_of(c)) {
  case HARMLESS:
    return perform(c);
  case ON_DESCRIPTOR:
    return on_descriptor(c);
  case ON_FILES: {
    // This is how libc spells fstat.
    const char *path = (const char *)c->arguments[1];
    if (c->number == SYS_newfstatat && (int)c->arguments[0] >= 0 && path && !*path)
      return on_descriptor(c);
    memory_file_materialise();
    return perform(c);
  }
  case OPENS:
    memory_file_materialise();
    return lowest_free_descriptor(0) < 0 ? CANNOT_UNDO(SPENT_DESCRIPTORS) : descriptor_opened(perform(c));
  case DESCRIPTORS:
    return descriptors_call(c);
  case MEMORY:
    return journal_call(c);
  case PROCESS:
    return process_call(c);
  case LIMITS:
    return CANNOT_UNDO(SPENT_LIMITS);
  case SPAWNS:
    return CANNOT_UNDO(starts_thread(c) ? SPENT_THREADS : SPENT_FORK);
  case UNKNOWN:
    break;
  }
  return CANNOT_UNDO(SPENT_SYSTEM_CALL);
}

void stop_rewinding(u32 reason) {
  block->run.spent = reason;
  memory_file_materialise();
  trap_disarm(reason == SPENT_THREADS);
}

__attribute__((used)) bool handle_call(struct call *c) {
  if (!trap_is_armed())
    return false;
  if (c->number == SYS_exit_group || c->number == SYS_exit)
    rewind_at_exit((int)c->arguments[0]);
  long result = dispatch(c);
  if (cannot_undo(result)) {
    block->run.spent_by = c->number;
    stop_rewinding(CANNOT_UNDO(0) - result);
    return false;
  }
  c->number = result;
  return true;
}
