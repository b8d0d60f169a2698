// arm: registers and stacks. The runtime is in the ARM instruction set. The address of Thumb code has its low bit set.
#pragma once

#include "child/arch/arm_calls.h"

#define SIZE_T_MANGLED j
// What the functions without large files fill in.
#define SMALL_STAT_SIZE 88
#define OLD_CONTROL_BLOCK_SIZE 1216

// Code within a C function can have no unwind information of its own.
// clang-format off
#define WITH_FRAME(name, body)                                                                                         \
  ".hidden " name "\n .type " name ", %function\n" name ": .fnstart\n .save {fp, lr}\n push {fp, lr}\n"                \
  ".setfp fp, sp\n mov fp, sp\n" body "\n mov sp, fp\n pop {fp, pc}\n .fnend\n"
// The compiler copies and clears structs by these. Through memcpy, it would need libc before the runtime has started.
#define HELPER(name) ".irp n,,4,8\n .hidden __aeabi_" name "\\n\n .globl __aeabi_" name "\\n\n __aeabi_" name "\\n:\n .endr\n"
#define ARCH_CODE                                                                                                      \
  ".balign 4\n .type signal_return, %function\n signal_return: mov r7, #173\n svc 0\n"                                 \
  HELPER("memcpy") "subs r2, r2, #1\n bxlo lr\n ldrb r3, [r1, r2]\n strb r3, [r0, r2]\n b __aeabi_memcpy\n"            \
  HELPER("memclr") "mov r2, #0\n"                                                                                      \
  HELPER("memset") "subs r1, r1, #1\n bxlo lr\n strb r2, [r0, r1]\n b __aeabi_memset\n"                                \
  WITH_FRAME("call_main_on_stack", "ldr sp, [fp, #8]\n blx r3")                                                        \
  WITH_FRAME("call_with_registers", "push {r4-r11}\n mov r1, sp\n blx r12")
// clang-format on

enum { THUMB_STATE = 0x20, IF_THEN_STATE = 0x0600fc00 };

INLINE uptr context_pc(const ucontext_t *c) { return c->uc_mcontext.arm_pc; }
INLINE uptr context_bp(const ucontext_t *c) { return c->uc_mcontext.arm_fp; }
INLINE uptr context_sp(const ucontext_t *c) { return c->uc_mcontext.arm_sp; }
INLINE bool context_in_thumb(const ucontext_t *c) { return c->uc_mcontext.arm_cpsr & THUMB_STATE; }
INLINE uptr *context_link(ucontext_t *c) { return (uptr *)&c->uc_mcontext.arm_lr; }
#define THUMB_BIT 1ul
INLINE uptr context_code(const ucontext_t *c) { return context_pc(c) + context_in_thumb(c); }
INLINE void context_jump(ucontext_t *c, uptr code) {
  c->uc_mcontext.arm_pc = code & ~1ul;
  c->uc_mcontext.arm_cpsr = (c->uc_mcontext.arm_cpsr & ~(THUMB_STATE | IF_THEN_STATE)) | (code & 1 ? THUMB_STATE : 0);
}

struct float_control {
  u32 fpscr;
};
INLINE void float_control_save(struct float_control *c) { __asm__ volatile("vmrs %0, fpscr" : "=r"(c->fpscr)); }
INLINE void float_control_restore(const struct float_control *c) { __asm__ volatile("vmsr fpscr, %0" ::"r"(c->fpscr)); }

// ldr pc, target. That has to be aligned, so Thumb code may need a nop first.
INLINE struct patch far_jump(void *function, void *target) {
  u8 *at = (u8 *)((uptr)function & ~1ul);
  u32 to = (uptr)target;
  if ((uptr)at % 4)
    return (struct patch){at, 10, .words = {0xf8dfbf00, to << 16 | 0xf000, to >> 16}};
  return (struct patch){at, 8, .words = {at == function ? 0xe51ff004 : 0xf000f8df, to}};
}

// ldr r0, value; bx lr
INLINE struct patch far_return(void *function, void *value) {
  struct patch p = far_jump(function, value);
  if (p.at == function)
    return (struct patch){p.at, 12, .words = {0xe59f0000, 0xe12fff1e, (uptr)value}};
  __builtin_memcpy_inline(p.bytes + (uptr)p.at % 4, &(u32){0x47704800}, sizeof(u32));
  return p;
}

__attribute__((naked, noreturn, unused)) static void enter_program(uptr entry, const uptr *stack) {
  __asm__("mov sp, r1\n mov r2, r0\n mov r0, #0\n bx r2");
}

#define RESUME_POINT_WORDS 26
__attribute__((naked, returns_twice, unused)) static int resume_point_save(void **place) {
  __asm__("mov r12, sp\n stm r0!, {r4-r12, lr}\n vstm r0, {d8-d15}\n mov r0, #0\n bx lr");
}
__attribute__((naked, noreturn, unused)) static void resume_point_jump(void **place) {
  __asm__("ldm r0!, {r4-r12, lr}\n vldm r0, {d8-d15}\n mov sp, r12\n mov r0, #1\n bx lr");
}

__attribute__((naked, noreturn, unused)) static void call_on_stack(uptr argument, void *function, void *stack_top) {
  __asm__("mov sp, r2\n mov fp, #0\n blx r1\n udf #0");
}

int call_main_on_stack(int argc, char **argv, char **envp, int (*main)(int, char **, char **), uptr stack_top);

#define CALL_WITH_REGISTERS(target)                                                                                    \
  __asm__("ldr r12, 1f\n 0: add r12, pc, r12\n b call_with_registers\n 1: .word %c0 - 0b - 8" ::"i"(target))
#define PUSHED_REGISTERS 36

INLINE long trapped_number(const ucontext_t *c) { return (long)c->uc_mcontext.arm_r7; }
INLINE void trapped_arguments(const ucontext_t *c, long arguments[6]) {
  copy_in_place(arguments, (const u8 *)&c->uc_mcontext + offsetof(mcontext_t, arm_r0), 6 * sizeof *arguments);
}
// A trap leaves the pc where the call was.
INLINE void trapped_repeat(ucontext_t *c) { (void)c; }
INLINE void trapped_return(ucontext_t *c, long result) {
  c->uc_mcontext.arm_r0 = result;
  c->uc_mcontext.arm_pc += context_in_thumb(c) ? 2 : 4;
}
