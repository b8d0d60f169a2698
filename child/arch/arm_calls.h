// arm: the system calls that glibc makes, under the names by which the runtime knows them. The runtime is compiled
// with 64-bit offsets, so its struct stat and struct rlimit are those of the newer calls.
#pragma once

#include "child/arch/arm_family.h"

#undef SYS_getuid
#define SYS_getuid SYS_getuid32
#undef SYS_geteuid
#define SYS_geteuid SYS_geteuid32
#undef SYS_getgid
#define SYS_getgid SYS_getgid32
#undef SYS_getegid
#define SYS_getegid SYS_getegid32
#undef SYS_getgroups
#define SYS_getgroups SYS_getgroups32
#undef SYS_getresuid
#define SYS_getresuid SYS_getresuid32
#undef SYS_getresgid
#define SYS_getresgid SYS_getresgid32
#undef SYS_setuid
#define SYS_setuid SYS_setuid32
#undef SYS_setgid
#define SYS_setgid SYS_setgid32
#undef SYS_setreuid
#define SYS_setreuid SYS_setreuid32
#undef SYS_setregid
#define SYS_setregid SYS_setregid32
#undef SYS_setresuid
#define SYS_setresuid SYS_setresuid32
#undef SYS_setresgid
#define SYS_setresgid SYS_setresgid32
#undef SYS_chown
#define SYS_chown SYS_chown32
#undef SYS_lchown
#define SYS_lchown SYS_lchown32
#undef SYS_fchown
#define SYS_fchown SYS_fchown32
#undef SYS_stat
#define SYS_stat SYS_stat64
#undef SYS_lstat
#define SYS_lstat SYS_lstat64
#undef SYS_fstat
#define SYS_fstat SYS_fstat64
#undef SYS_fcntl
#define SYS_fcntl SYS_fcntl64
#define SYS_mmap SYS_mmap2
#define SYS_newfstatat SYS_fstatat64
#define SYS_select SYS__newselect
#define SYS_fadvise64 SYS_arm_fadvise64_64
#define SYS_sync_file_range SYS_arm_sync_file_range
#undef SYS_setrlimit
#define SYS_setrlimit LACKING(3)
#define SYS_getrlimit SYS_ugetrlimit
#define SET_THREAD_POINTER 0xf0005

// Entries for child/rewind/calls.def.
// clang-format off
#define MORE_CALLS                                                                                                     \
  AS(CPU_TIME, clock_gettime64) H(clock_getres_time64) H(clock_nanosleep_time64) H(futex_time64)                       \
  H(timer_gettime64) H(timer_settime64) D(_llseek) D(ftruncate64) D(fstatfs64) D(send) D(recv) D(timerfd_gettime64)    \
  D(timerfd_settime64) F(statfs64) F(truncate64) F(sendfile64) F(utimensat_time64)
// clang-format on

INLINE long raw_syscall(long number, long a, long b, long c, long d, long e, long f) {
  register long r7 __asm__("r7") = number, r0 __asm__("r0") = a, r1 __asm__("r1") = b, r2 __asm__("r2") = c;
  register long r3 __asm__("r3") = d, r4 __asm__("r4") = e, r5 __asm__("r5") = f;
  __asm__ volatile("svc 0" : "+r"(r0) : "r"(r7), "r"(r1), "r"(r2), "r"(r3), "r"(r4), "r"(r5) : "memory");
  return r0;
}
#define own_syscall raw_syscall

// An offset of 64 bits takes an aligned pair of registers.
#define OFFSET_ARGUMENTS(offset) 0, (long)(offset), (long)((u64)(offset) >> 32)
INLINE int64_t offset_of_pread(const long *a) { return (int64_t)((u64)(u32)a[5] << 32 | (u32)a[4]); }
