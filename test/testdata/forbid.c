// Runs a command under a filter of system calls. "container" refuses what Docker's does, in its older releases too.
// "listener" lets no filter have one, "dispatch" lacks Syscall User Dispatch, "memfd" acts as the strictest
// vm.memfd_noexec, and "flags" as a kernel before that.
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define FAIL(error) BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | (error))
#define DENY(value) BPF_JUMP(BPF_JMP | BPF_JEQ, value, 0, 1), FAIL(EPERM)
#define ONLY(call, steps) LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##call, 0, steps)
#define ALLOW BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)
#define FILTER(name)                                                                                                   \
  {                                                                                                                    \
    #name, { sizeof(name) / sizeof *(name), name }                                                                     \
  }

enum { CLOSE_RANGE = 436, PIDFD_GETFD = 438, USER_DISPATCH = 59, NOEXEC_SEAL = 8, EXEC = 16, NAMESPACES = 0x7e020000 };

// clang-format off
static struct sock_filter
    container[] = {LOAD(nr), DENY(SYS_personality), DENY(SYS_ptrace), DENY(SYS_userfaultfd), DENY(SYS_kcmp), DENY(SYS_unshare),
                   DENY(SYS_process_vm_readv), DENY(SYS_process_vm_writev), DENY(SYS_perf_event_open), DENY(SYS_mbind),
                   DENY(CLOSE_RANGE), DENY(SYS_pidfd_open), DENY(PIDFD_GETFD), DENY(SYS_io_uring_setup),
                   DENY(SYS_mount), DENY(SYS_setns), DENY(SYS_pivot_root),
                   BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_clone, 0, 4), LOAD(args[0]), BPF_JUMP(BPF_JMP | BPF_JSET, NAMESPACES, 0, 1), FAIL(EPERM), ALLOW,
                   BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_clone3, 0, 1), FAIL(ENOSYS), ALLOW},
    listener[] = {LOAD(nr), DENY(SYS_seccomp), ALLOW},
    dispatch[] = {ONLY(prctl, 3), LOAD(args[0]), DENY(USER_DISPATCH), ALLOW},
    memfd[] = {ONLY(memfd_create, 3), LOAD(args[1]), BPF_JUMP(BPF_JMP | BPF_JSET, NOEXEC_SEAL, 1, 0), FAIL(EACCES), ALLOW},
    flags[] = {ONLY(memfd_create, 3), LOAD(args[1]), BPF_JUMP(BPF_JMP | BPF_JSET, NOEXEC_SEAL | EXEC, 0, 1), FAIL(EINVAL), ALLOW};
// clang-format on

int main(int argc, char **argv) {
  const struct {
    const char *name;
    struct sock_fprog program;
  } all[] = {FILTER(container), FILTER(listener), FILTER(dispatch), FILTER(memfd), FILTER(flags)};
  for (size_t i = 0; argc > 2 && i < sizeof all / sizeof *all; i++)
    if (!strcmp(argv[1], all[i].name) && !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
        !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &all[i].program))
      return execvp(argv[2], argv + 2);
  return 100;
}
