// The calls in which a number says what the other arguments mean.
#include "child/libc/checks.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <net/route.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/procfs.h>
#include <sys/ptrace.h>
#include <sys/shm.h>

#ifndef UNCHECKED
// So many bytes are read at one argument before the call, and written there if it succeeds.
struct touch {
  const void *at;
  uptr reads, writes;
};

static struct output begin_request(const char *self, struct touch r) {
  READS(r.at, r.at ? r.reads : 0);
  return watch_output(r.at, r.at ? r.writes : 0);
}

static struct touch terminal_or_socket_request(u32 number, const void *at) {
  enum { KERNELS_TERMIOS = 36 }; // libc's is longer
  // clang-format off
  switch (number) {
  case FIOASYNC: case FIONBIO: case FIOSETOWN: case SIOCSPGRP: case TIOCMBIC: case TIOCMBIS: case TIOCMSET: case TIOCPKT:
  case TIOCSETD: case TIOCSPGRP: case TIOCSSOFTCAR:
    return (struct touch){at, sizeof(int)};
  case FIOGETOWN: case FIONREAD: case SIOCATMARK: case SIOCGPGRP: case TIOCGETD: case TIOCGPGRP: case TIOCGSID:
  case TIOCGSOFTCAR: case TIOCMGET: case TIOCOUTQ: case TIOCSERGETLSR:
    return (struct touch){at, 0, sizeof(int)};
  case TIOCSTI: case TIOCLINUX:
    return (struct touch){at, 1};
  case TIOCSWINSZ:
    return (struct touch){at, sizeof(struct winsize)};
  case TIOCGWINSZ:
    return (struct touch){at, 0, sizeof(struct winsize)};
  case TCSETS: case TCSETSF: case TCSETSW: case TIOCSLCKTRMIOS:
    return (struct touch){at, KERNELS_TERMIOS};
  case TCGETS: case TIOCGLCKTRMIOS:
    return (struct touch){at, 0, KERNELS_TERMIOS};
  case SIOCADDMULTI: case SIOCDELMULTI: case SIOCSIFADDR: case SIOCSIFBRDADDR: case SIOCSIFDSTADDR: case SIOCSIFFLAGS:
  case SIOCSIFHWADDR: case SIOCSIFMAP: case SIOCSIFMEM: case SIOCSIFMETRIC: case SIOCSIFMTU: case SIOCSIFNETMASK:
    return (struct touch){at, sizeof(struct ifreq)};
  case SIOCGIFADDR: case SIOCGIFBRDADDR: case SIOCGIFDSTADDR: case SIOCGIFFLAGS: case SIOCGIFHWADDR: case SIOCGIFINDEX:
  case SIOCGIFMAP: case SIOCGIFMEM: case SIOCGIFMETRIC: case SIOCGIFMTU: case SIOCGIFNAME: case SIOCGIFNETMASK:
    return (struct touch){at, 0, sizeof(struct ifreq)};
  case SIOCGIFCONF:
    return (struct touch){at, sizeof(struct ifconf)};
  case SIOCADDRT: case SIOCDELRT:
    return (struct touch){at, sizeof(struct rtentry)};
  case SIOCDARP: case SIOCGARP: case SIOCSARP:
    return (struct touch){at, sizeof(struct arpreq)};
  default:
    return (struct touch){0};
  }
  // clang-format on
}

static struct touch ioctl_request(u32 number, const void *at) {
  if (!runtime_started || !block->options.asan.handle_ioctl)
    return (struct touch){0};
  if (_IOC_DIR(number) == _IOC_NONE)
    return terminal_or_socket_request(number, at);
  // Newer numbers hold the size. Some of those take an integer in the pointer's place, which is seldom an address.
  if (!readable(round_down((uptr)at, GRANULE)))
    return (struct touch){0};
  uptr size = _IOC_SIZE(number);
  return (struct touch){at, _IOC_DIR(number) & _IOC_WRITE ? size : 0, _IOC_DIR(number) & _IOC_READ ? size : 0};
}

#define THREAD_NAME_SIZE 16
#define BEFORE_REQUEST(...) (struct touch r = __VA_ARGS__; struct output output = begin_request(self, r))

// These three are variadic. On our processors that makes no difference to arguments that are words.
AROUND(int, ioctl, (int fd, uptr number, void *at), (fd, number, at), BEFORE_REQUEST(ioctl_request(number, at)),
       (FILLED(result == -1 ? 0 : r.writes); const struct ifconf *list = r.at;
        if (list && number == SIOCGIFCONF && result == 0 && list->ifc_buf) WRITES(list->ifc_buf, list->ifc_len)))

static struct touch prctl_request(int option, uptr second, uptr third, uptr fifth) {
  enum { SET_MAPPING_NAME = 0x53564d41, MAPPING_NAME_SIZE = 80, CORE_SCHEDULING = 62 }; // older headers lack them
  const void *at = (const void *)second;
  switch (option) {
  case PR_SET_NAME:
    return (struct touch){at, at ? text_bytes(at, 1, THREAD_NAME_SIZE - 1) : 0};
  case PR_GET_NAME:
    return (struct touch){at, 0, THREAD_NAME_SIZE};
  case PR_GET_PDEATHSIG:
  case PR_GET_CHILD_SUBREAPER:
  case PR_GET_TSC:
    return (struct touch){at, 0, sizeof(int)};
  case PR_GET_TID_ADDRESS:
    return (struct touch){at, 0, sizeof(int *)};
  case PR_SET_SECCOMP:
    return (struct touch){(const void *)third, second == SECCOMP_MODE_FILTER ? sizeof(struct sock_fprog) : 0};
  case SET_MAPPING_NAME:
    return (struct touch){(const void *)fifth,
                          !second && fifth ? text_bytes((const void *)fifth, 1, MAPPING_NAME_SIZE) : 0};
  case CORE_SCHEDULING:
    return (struct touch){(const void *)fifth, 0, second ? 0 : sizeof(u64)};
  default:
    return (struct touch){0};
  }
}

AROUND(int, prctl, (int option, uptr a, uptr b, uptr c, uptr d), (option, a, b, c, d),
       BEFORE_REQUEST(prctl_request(option, a, b, d)), (FILLED(result == -1 ? 0 : r.writes)))

static struct touch ptrace_request(const char *self, int number, const void *at) {
  enum { GET_REGISTERS = 12, SET_REGISTERS, GET_FLOATS, SET_FLOATS }; // aarch64's headers lack them
  const struct iovec *set = at;
  switch (number) {
  case GET_REGISTERS:
    return (struct touch){at, 0, sizeof(elf_gregset_t)};
  case SET_REGISTERS:
    return (struct touch){at, sizeof(elf_gregset_t)};
  case GET_FLOATS:
    return (struct touch){at, 0, sizeof(elf_fpregset_t)};
  case SET_FLOATS:
    return (struct touch){at, sizeof(elf_fpregset_t)};
  case PTRACE_GETSIGINFO:
    return (struct touch){at, 0, sizeof(siginfo_t)};
  case PTRACE_SETSIGINFO:
    return (struct touch){at, sizeof(siginfo_t)};
  case PTRACE_GETEVENTMSG:
    return (struct touch){at, 0, sizeof(long)};
  case PTRACE_GETREGSET:
    READS_ONE(set);
    return set ? (struct touch){set->iov_base, 0, set->iov_len} : (struct touch){0};
  case PTRACE_SETREGSET:
    READS_ONE(set);
    return set ? (struct touch){set->iov_base, set->iov_len} : (struct touch){0};
  default:
    return (struct touch){0};
  }
}

// The kernel shortens a set of registers to what it has written.
AROUND(long, ptrace, (int number, int pid, void *address, struct iovec *at), (number, pid, address, at),
       BEFORE_REQUEST(ptrace_request(self, number, at)),
       (FILLED(result                       ? 0
               : number == PTRACE_GETREGSET ? at->iov_len
                                            : r.writes)))

static struct touch shmctl_request(int command, const void *at) {
  switch (command) {
  case IPC_SET:
    return (struct touch){at, sizeof(struct shmid_ds)};
  case IPC_STAT:
  case SHM_STAT:
  case SHM_STAT_ANY:
    return (struct touch){at, 0, sizeof(struct shmid_ds)};
  case IPC_INFO:
    return (struct touch){at, 0, sizeof(struct shminfo)};
  case SHM_INFO:
    return (struct touch){at, 0, sizeof(struct shm_info)};
  default:
    return (struct touch){0};
  }
}

AROUND(int, shmctl, (int id, int command, void *at), (id, command, at), BEFORE_REQUEST(shmctl_request(command, at)),
       (FILLED(result < 0 ? 0 : r.writes)))
#endif
