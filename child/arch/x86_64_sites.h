// x86-64: how a place that makes a system call is trapped, and patched to call handle_call instead.
#pragma once

#include "child/arch/x86_64.h"

#define SYSCALL_SIZE 2
#define SYSCALL_BYTES "\x0f\x05"
// The other guests make each call from its trap.
#define HAS_STUBS
// A patch looks at no more than so many bytes on either side of a `syscall`'s end.
#define PATCH_REACH 7

// What a patched site jumps to. It holds the instructions that the jump
// displaced, and a `syscall` of its own just before the place where we return.
struct __attribute__((aligned(16))) stub {
  u8 code[48];
  void (*entry)(void);
  u8 *site;
  u8 displaced[8], jump[8]; // what stood at the site, and what stands there now
  u8 displaced_size;
};

// Acts as a `syscall` instruction that ends at rcx: it keeps the red zone, the
// flags, and all registers but rax, rcx and r11. To let the program make the call
// itself, it returns two bytes early. Stubs have no unwind information, so r11 has the site's own end.
// clang-format off
#define EACH_XMM(from, to) ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n movaps " from ", " to "\n .endr\n"
#define ENTER(handler) \
  __asm__("lea -128(%rsp), %rsp\n push %r11\n push %rcx\n pushfq\n push %rbp\n mov %rsp, %rbp\n" \
          ".cfi_def_cfa %rbp, 160\n .cfi_offset %rip, -136\n .cfi_offset %rbp, -160\n" \
          ".irp r,r9,r8,r10,rdx,rsi,rdi,rax\n push %\\r\n .endr\n" \
          "mov %rsp, %rdi\n and $-16, %rsp\n sub $256, %rsp\n" \
          EACH_XMM("%xmm\\n", "16*\\n(%rsp)") \
          "call " #handler "\n" \
          EACH_XMM("16*\\n(%rsp)", "%xmm\\n") \
          "test %al, %al\n jnz 1f\n subq $2, 16(%rbp)\n" \
          "1: lea -56(%rbp), %rsp\n .irp r,rax,rdi,rsi,rdx,r10,r8,r9,rbp\n pop %\\r\n .endr\n" \
          "popfq\n pop %rcx\n lea 136(%rsp), %rsp\n jmp *%rcx")
__attribute__((naked, unused)) static void enter_call(void) { ENTER(handle_call); }
__attribute__((naked, unused)) static void enter_cancellable_call(void) { ENTER(handle_cancellable_call); }
// clang-format on

INLINE u8 *emit(u8 *at, const void *bytes, uptr size) {
  copy_in_place(at, bytes, size);
  return at + size;
}

// Emits an opcode and a 32-bit distance, for code that will run `shift` bytes away.
INLINE u8 *emit_relative(u8 *at, long shift, const char *opcode, uptr opcode_size, const void *target) {
  at = emit(at, opcode, opcode_size);
  return emit(at, &(int){(int)((const u8 *)target - (at + shift + 4))}, 4);
}

// Since 2.41, glibc makes every call that another thread may cancel at one place, which has no room for a patch:
// `mov %r11, 8(%rsp); syscall; ret`.
INLINE bool is_cancellation_point(const u8 *after) {
  u64 code = 0;
  // The bytes before a call at the start of a page may not be mapped.
  if ((uptr)after % PAGE >= PATCH_REACH || readable((uptr)after - PATCH_REACH))
    copy_in_place(&code, after - PATCH_REACH, sizeof code);
  return code == 0xc3050f08245c894c;
}

// Makes the stub that will lie at `home`, for `mov $number, %eax; syscall`, for `mov offset(%rsp), %rax; syscall`,
// which serves a single thread's cancellable calls since glibc 2.41, or for `syscall; cmp $error, %rax`. What else
// follows a `syscall` is often the target of a jump. Returns where in it a trapped call goes on, or null.
// With `keeps_end`, someone may yet return to the end of the `syscall`.
INLINE u8 *make_stub(struct stub *stub, struct stub *home, u8 *after, long number, bool keeps_end) {
  int loaded = 0;
  copy_in_place(&loaded, after - 6, sizeof loaded);
  bool from_stack = after[-7] == 0x48 && (loaded & 0xffffff) == 0x24448b;
  uptr before = from_stack || (after[-7] == 0xb8 && loaded == number) ? 5 : 0;
  uptr behind = before || keeps_end ? 0 : after[0] == 0x48 && after[1] == 0x3d ? 6 : after[0] == 0x3d ? 5 : 0;
  if ((!before && !behind) || (uptr)(after - home->code) + (1ul << 30) > 2ul << 30)
    return 0;

  *stub = (struct stub){.entry = enter_call, .site = after - SYSCALL_SIZE - before};
  stub->displaced_size = before + SYSCALL_SIZE + behind;
  copy_in_place(stub->displaced, stub->site, stub->displaced_size);
  copy_in_place(stub->displaced + before, SYSCALL_BYTES, SYSCALL_SIZE); // a trap may stand there
  long shift = home->code - stub->code;
  u8 *at = emit(stub->code, stub->site, before);
  at = emit_relative(at, shift, "\x4c\x8d\x1d", 3, after);    // lea after, %r11
  at = emit(at, "\x48\x8d\x0d\x08\0\0\0", 7);                 // lea 8(%rip), %rcx
  at = emit_relative(at, shift, "\xff\x25", 2, &home->entry); // jmp *entry
  at = emit(at, stub->displaced + before, SYSCALL_SIZE + behind);
  emit_relative(at, shift, "\xe9", 1, after + behind);
  copy_in_place(stub->jump, stub->displaced, sizeof stub->jump);
  emit_relative(stub->jump, stub->site - stub->jump, "\xe9", 1, home->code);
  return home->code + before;
}

// Has a trapped call go on in other code, which finds the registers as after a `syscall`.
INLINE void resume_trapped(ucontext_t *c, void *code) {
  c->uc_mcontext.gregs[REG_RCX] = c->uc_mcontext.gregs[REG_R11] = c->uc_mcontext.gregs[REG_RIP];
  context_jump(c, (uptr)code);
}

// The return from a signal's handler goes on at an instruction of ours.
INLINE bool resume_signal_return(ucontext_t *c) {
  bool returns = trapped_number(c) == SYS_rt_sigreturn;
  if (returns)
    resume_trapped(c, signal_return);
  return returns;
}

// What takes the place of the instruction, or nothing if that is no system call. It ends where the call did.
INLINE struct patch trap_for_call(u8 *site) {
  return (struct patch){site, site[0] == 0x0f && site[1] == 0x05 ? SYSCALL_SIZE : 0, .bytes = {0x90, 0xcc}};
}
INLINE struct patch trap_for_function(void *function) { return (struct patch){function, 1, .bytes = {0xcc}}; }
INLINE u8 *trapped_call(const ucontext_t *c) { return (u8 *)context_pc(c) - SYSCALL_SIZE; }
INLINE u8 *trapped_function(const ucontext_t *c) { return (u8 *)context_pc(c) - 1; }
