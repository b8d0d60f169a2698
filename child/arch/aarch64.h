// aarch64: system calls, registers and stacks.
#pragma once

#include "child/arch/arm_family.h"

#include <fcntl.h>

enum {
  SYS_open = LACKING(3),
  SYS_stat,
  SYS_lstat,
  SYS_access,
  SYS_readlink,
  SYS_unlink,
  SYS_rename,
  SYS_link,
  SYS_symlink,
  SYS_mkdir,
  SYS_rmdir,
  SYS_chmod,
  SYS_chown,
  SYS_lchown,
  SYS_utimes,
  SYS_futimesat,
  SYS_mknod,
  SYS_creat,
  SYS_poll,
  SYS_select,
  SYS_pause,
  SYS_getpgrp,
  SYS_getdents,
  SYS_epoll_wait,
  SYS_epoll_create,
  SYS_eventfd,
  SYS_inotify_init,
  SYS_dup2,
  SYS_pipe,
  SYS_fork,
  SYS_vfork,
};
#define MORE_CALLS
#define SET_THREAD_POINTER LACKING(-1)
#define SIZE_T_MANGLED m
#define SMALL_STAT_SIZE sizeof(struct stat)
#define OLD_CONTROL_BLOCK_SIZE 1776

INLINE long raw_syscall(long number, long a, long b, long c, long d, long e, long f) {
  register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
  register long x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = f;
  __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
  return x0;
}

INLINE long own_syscall(long number, long a, long b, long c, long d, long e, long f) {
  switch (number) {
  case SYS_open:
    return raw_syscall(SYS_openat, AT_FDCWD, a, b, c, 0, 0);
  case SYS_stat:
    return raw_syscall(SYS_newfstatat, AT_FDCWD, a, b, 0, 0, 0);
  case SYS_access:
    return raw_syscall(SYS_faccessat, AT_FDCWD, a, b, 0, 0, 0);
  case SYS_readlink:
    return raw_syscall(SYS_readlinkat, AT_FDCWD, a, b, c, 0, 0);
  case SYS_unlink:
    return raw_syscall(SYS_unlinkat, AT_FDCWD, a, 0, 0, 0, 0);
  case SYS_poll:
    return raw_syscall(SYS_ppoll, a, b, c < 0 ? 0 : (long)(long[]){c / 1000, c % 1000 * 1000000}, 0, 0, 0);
  case SYS_pause:
    return raw_syscall(SYS_ppoll, 0, 0, 0, 0, 0, 0);
  default:
    return raw_syscall(number, a, b, c, d, e, f);
  }
}

#define OFFSET_ARGUMENTS(offset) (offset)
INLINE int64_t offset_of_pread(const long *a) { return a[3]; }

// Unwinders know a signal frame by these very instructions.
#define ARCH_CODE ".balign 4\n nop\n signal_return: mov x8, 139\n svc 0"
// clang 16 cannot reach that label through the GOT.
__attribute__((visibility("hidden"))) void signal_return(void);

INLINE uptr context_pc(const ucontext_t *c) { return c->uc_mcontext.pc; }
INLINE uptr context_bp(const ucontext_t *c) { return c->uc_mcontext.regs[29]; }
INLINE uptr context_sp(const ucontext_t *c) { return c->uc_mcontext.sp; }
INLINE uptr *context_link(ucontext_t *c) { return (uptr *)&c->uc_mcontext.regs[30]; }
#define THUMB_BIT 0ul
INLINE uptr context_code(const ucontext_t *c) { return context_pc(c); }
INLINE void context_jump(ucontext_t *c, uptr code) { c->uc_mcontext.pc = code; }

struct float_control {
  u64 control, status;
};
INLINE void float_control_save(struct float_control *c) {
  __asm__ volatile("mrs %0, fpcr\n mrs %1, fpsr" : "=r"(c->control), "=r"(c->status));
}
INLINE void float_control_restore(const struct float_control *c) {
  __asm__ volatile("msr fpcr, %0\n msr fpsr, %1" ::"r"(c->control), "r"(c->status));
}

// ldr x16, target; br x16
INLINE struct patch far_jump(void *function, void *target) {
  return (struct patch){function, 16, .words = {0x58000050, 0xd61f0200, (u32)(uptr)target, (uptr)target >> 32}};
}

// ldr x0, value; ret
INLINE struct patch far_return(void *function, void *value) {
  struct patch p = far_jump(function, value);
  p.words[0] = 0x58000040, p.words[1] = 0xd65f03c0;
  return p;
}

__attribute__((naked, noreturn, unused)) static void enter_program(uptr entry, const uptr *stack) {
  __asm__("mov sp, x1\n mov x16, x0\n mov x0, 0\n br x16");
}

// clang-format off
#define EACH_KEPT_PAIR(move)                                                                                           \
  move " x19, x20, [x0]\n" move " x21, x22, [x0, 16]\n" move " x23, x24, [x0, 32]\n" move " x25, x26, [x0, 48]\n"      \
  move " x27, x28, [x0, 64]\n" move " x29, x30, [x0, 80]\n" move " d8, d9, [x0, 96]\n" move " d10, d11, [x0, 112]\n"   \
  move " d12, d13, [x0, 128]\n" move " d14, d15, [x0, 144]\n"
// clang-format on
#define RESUME_POINT_WORDS 21
__attribute__((naked, returns_twice, unused)) static int resume_point_save(void **place) {
  __asm__(EACH_KEPT_PAIR("stp") "mov x1, sp\n str x1, [x0, 160]\n mov w0, 0\n ret");
}
__attribute__((naked, noreturn, unused)) static void resume_point_jump(void **place) {
  __asm__(EACH_KEPT_PAIR("ldp") "ldr x1, [x0, 160]\n mov sp, x1\n mov w0, 1\n ret");
}

__attribute__((naked, noreturn, unused)) static void call_on_stack(uptr argument, void *function, void *stack_top) {
  __asm__("mov sp, x2\n mov x29, 0\n .cfi_undefined x30\n blr x1\n brk 0");
}

#define OPEN_FRAME                                                                                                     \
  "stp x29, x30, [sp, -16]!\n mov x29, sp\n .cfi_def_cfa x29, 16\n .cfi_offset x29, -16\n .cfi_offset x30, -8\n"
#define CLOSE_FRAME "mov sp, x29\n ldp x29, x30, [sp], 16\n .cfi_def_cfa sp, 0\n ret"

__attribute__((naked, unused)) static int call_main_on_stack(int argc, char **argv, char **envp,
                                                             int (*main)(int, char **, char **), uptr stack_top) {
  __asm__(OPEN_FRAME "mov sp, x4\n blr x3\n" CLOSE_FRAME);
}

#define CALL_WITH_REGISTERS(target)                                                                                    \
  __asm__(OPEN_FRAME                                                                                                   \
          "stp x19, x20, [sp, -80]!\n stp x21, x22, [sp, 16]\n stp x23, x24, [sp, 32]\n"                               \
          "stp x25, x26, [sp, 48]\n stp x27, x28, [sp, 64]\n mov x1, sp\n bl %0\n" CLOSE_FRAME::"S"(target))
#define PUSHED_REGISTERS 88

INLINE long trapped_number(const ucontext_t *c) { return (long)c->uc_mcontext.regs[8]; }
INLINE void trapped_arguments(const ucontext_t *c, long arguments[6]) {
  for (int i = 0; i < 6; i++)
    arguments[i] = (long)c->uc_mcontext.regs[i];
}
// A trap leaves the pc where the call was.
INLINE void trapped_repeat(ucontext_t *c) { (void)c; }
INLINE void trapped_return(ucontext_t *c, long result) {
  c->uc_mcontext.regs[0] = result;
  c->uc_mcontext.pc += 4;
}
