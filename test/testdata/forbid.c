// Runs a command without some system calls: "container" lacks personality, ptrace
// and userfaultfd, and "dispatch" lacks Syscall User Dispatch.
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define DENY(value) BPF_JUMP(BPF_JMP | BPF_JEQ, value, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM)
#define ALLOW BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)

int main(int argc, char **argv) {
  struct sock_filter container[] = {LOAD(nr), DENY(SYS_personality), DENY(SYS_ptrace), DENY(SYS_userfaultfd), ALLOW};
  struct sock_filter dispatch[] = {LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_prctl, 0, 3), LOAD(args[0]),
                                   DENY(PR_SET_SYSCALL_USER_DISPATCH), ALLOW};
  struct sock_fprog program = argv[1][0] == 'c' ? (struct sock_fprog){8, container} : (struct sock_fprog){6, dispatch};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
    return 100;
  return execvp(argv[2], argv + 2);
}
