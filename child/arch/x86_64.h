// x86-64: system calls, registers, stacks and vectors.
#pragma once

#include "child/abi/types.h"

#include <emmintrin.h>
#include <ucontext.h>

#define LOADER_NAME "ld-linux-x86-64.so.2"
// The letter that stands for size_t in the names of C++'s operators.
#define SIZE_T_MANGLED m
// What the functions without large files fill in.
#define SMALL_STAT_SIZE sizeof(struct stat)
// The size of glibc's struct pthread, which it does not export before 2.34.
#define OLD_CONTROL_BLOCK_SIZE 2304
// The kernel adds this flag of its own to those of open.
#define KERNEL_LARGEFILE 0100000
// Entries for child/rewind/calls.def, of calls that only this processor has.
#define MORE_CALLS
#define SET_THREAD_POINTER SYS_arch_prctl

// Keeping the caller's registers lets an inline check branch to a function at no cost to the code around it.
#define KEEPS_REGISTERS __attribute__((preserve_most))
#define WITHOUT_VECTORS __attribute__((target("general-regs-only")))

// QEMU 7 enters a signal handler with a misaligned stack.
#define HANDLER __attribute__((force_align_arg_pointer))

// Makes a system call and returns -errno on failure. It leaves errno alone,
// works before libc does, and is not trapped in a rewinding child.
INLINE long raw_syscall(long number, long a, long b, long c, long d, long e, long f) {
  register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                   : "rcx", "r11", "memory");
  return number;
}
// The same for the runtime's own calls, which other processors may have to spell otherwise.
#define own_syscall raw_syscall

// The last arguments of pread64 and pwrite64.
#define OFFSET_ARGUMENTS(offset) (offset)
INLINE int64_t offset_of_pread(const long *a) { return a[3]; }

// Unwinders know a signal frame by these very instructions, provided that no
// function's unwind information covers the byte before.
#define ARCH_CODE "nop\n signal_return: movq $15, %rax\n syscall"
void signal_return(void);

// These two call no libc function and keep the vector registers.
INLINE void copy_in_place(void *to, const void *from, uptr size) {
  __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}
INLINE void set_in_place(void *to, u8 value, uptr size) {
  __asm__ volatile("rep stosb" : "+D"(to), "+c"(size) : "a"(value) : "memory");
}

// One bit for each byte that is not 0.
INLINE u32 nonzero_bytes(bytes16 bytes) {
  return _mm_movemask_epi8(_mm_cmpeq_epi8((__m128i)bytes, _mm_setzero_si128())) ^ 0xffff;
}
INLINE bool any_nonzero(const u8 *sixteen) { return nonzero_bytes(*(const bytes16 *)sixteen); }

// A function that uses vectors of 32 bytes may be called only if the processor has them.
typedef u8 bytes32 __attribute__((vector_size(32), aligned(1), may_alias));
typedef char chars32 __attribute__((vector_size(32)));
#define WITH_WIDE_VECTORS __attribute__((target("avx2")))
#define HAS_WIDE_VECTORS() __builtin_cpu_supports("avx2")
// Replaces each byte, which is below 16, by that entry of the list.
#define LOOK_UP_32(bytes, ...)                                                                                         \
  ((bytes32)__builtin_ia32_pshufb256((chars32)(bytes32){__VA_ARGS__, __VA_ARGS__}, (chars32)(bytes)))
#define TOP_BITS_32(bytes) ((u32)__builtin_ia32_pmovmskb256((chars32)(bytes)))

INLINE uptr context_pc(const ucontext_t *c) { return c->uc_mcontext.gregs[REG_RIP]; }
INLINE uptr context_bp(const ucontext_t *c) { return c->uc_mcontext.gregs[REG_RBP]; }
INLINE uptr context_sp(const ucontext_t *c) { return c->uc_mcontext.gregs[REG_RSP]; }
INLINE bool context_has_page_fault(const ucontext_t *c) { return c->uc_mcontext.gregs[REG_TRAPNO] == 14; }
INLINE u32 context_access(const ucontext_t *c) {
  return c->uc_mcontext.gregs[REG_ERR] & 2 ? ACCESS_WRITE : ACCESS_READ;
}
// Where a function that calls no other has its return address, unless that is on the stack.
INLINE uptr *context_link(ucontext_t *c) {
  (void)c;
  return 0;
}
// The bit of a code address that selects another instruction set.
#define THUMB_BIT 0ul
// Where the context goes on, as context_jump takes that.
INLINE uptr context_code(const ucontext_t *c) { return context_pc(c); }
INLINE void context_jump(ucontext_t *c, uptr code) { c->uc_mcontext.gregs[REG_RIP] = (greg_t)code; }
// Takes a context that has just made a call back into that instruction.
INLINE void context_undo_call(ucontext_t *c) {
  context_jump(c, *(uptr *)context_sp(c) - 1);
  c->uc_mcontext.gregs[REG_RSP] += sizeof(uptr);
}

// In a function that QEMU's generated code calls, this is its record of the guest's processor.
#define EMULATOR_STATE() (*(const u8 **)__builtin_frame_address(0))

// glibc keeps the stack pointer in the seventh word, mangled with a per-thread guard.
INLINE uptr jump_buffer_sp(const uptr *buffer) {
  uptr guard;
  __asm__("mov %%fs:0x30, %0" : "=r"(guard));
  return __builtin_rotateright64(buffer[6], 17) ^ guard;
}

// Rounding, and the like.
struct float_control {
  u32 sse;
  u16 x87;
};
INLINE void float_control_save(struct float_control *c) {
  __asm__ volatile("fnstcw %0\n stmxcsr %1" : "=m"(c->x87), "=m"(c->sse));
}
INLINE void float_control_restore(const struct float_control *c) {
  __asm__ volatile("emms\n fnclex\n fldcw %0\n ldmxcsr %1" ::"m"(c->x87), "m"(c->sse));
}

// It fits in the least room that a function has, and spoils no argument.
INLINE struct patch far_jump(void *function, void *target) {
  struct patch jump = {function, 12, .bytes = {0x48, 0xb8, [10] = 0xff, 0xe0}};
  __builtin_memcpy(jump.bytes + 2, &target, sizeof target);
  return jump;
}

// Has the function do nothing but return the value.
INLINE struct patch far_return(void *function, void *value) {
  struct patch p = far_jump(function, value);
  p.bytes[10] = 0xc3;
  return p;
}

// Starts a program as the kernel does.
__attribute__((naked, noreturn, unused)) static void enter_program(uptr entry, const uptr *stack) {
  __asm__("mov %rsi, %rsp\n xor %edx, %edx\n jmp *%rdi");
}

// As setjmp and longjmp, with no help from libc.
#define RESUME_POINT_WORDS 5
#define resume_point_save(place) __builtin_setjmp(place)
#define resume_point_jump(place) __builtin_longjmp(place, 1)

// Leaves the present stack for good.
__attribute__((naked, noreturn, unused)) static void call_on_stack(uptr argument, void *function, void *stack_top) {
  __asm__("mov %rdx, %rsp\n xor %ebp, %ebp\n .cfi_undefined %rip\n call *%rsi\n ud2");
}

// The unwind information leads back to the first stack, so backtraces and
// pthread_exit reach __libc_start_main.
__attribute__((naked, unused)) static int call_main_on_stack(int argc, char **argv, char **envp,
                                                             int (*main)(int, char **, char **), uptr stack_top) {
  __asm__("push %rbp\n .cfi_def_cfa_offset 16\n .cfi_offset %rbp, -16\n"
          "mov %rsp, %rbp\n .cfi_def_cfa_register %rbp\n"
          "mov %r8, %rsp\n call *%rcx\n"
          "leave\n .cfi_def_cfa %rsp, 8\n ret");
}

// glibc sets this word of a thread's control block once there is a second thread.
INLINE bool thread_knows_of_others(void) { return *(const volatile int __attribute__((address_space(257))) *)0x18; }

// It points at the thread's control block, and its static storage lies just below.
INLINE uptr thread_pointer(void) { return *(const uptr __attribute__((address_space(257))) *)0x10; }
// glibc counts the control block in the static size.
INLINE struct range thread_storage(uptr static_size, uptr control_size) {
  return (struct range){thread_pointer() + control_size - static_size, thread_pointer() + control_size};
}

// The body of a naked function of one argument. It calls target(argument, pushed), and from
// `pushed` up, the stack then holds all that the caller can reach, with nothing stale between.
#define CALL_WITH_REGISTERS(target)                                                                                    \
  __asm__("push %%rbp\n .cfi_def_cfa_offset 16\n .cfi_offset %%rbp, -16\n"                                             \
          "mov %%rsp, %%rbp\n .cfi_def_cfa_register %%rbp\n"                                                           \
          "push %%rbx\n push %%r12\n push %%r13\n push %%r14\n push %%r15\n push $0\n"                                 \
          "mov %%rsp, %%rsi\n call %P0\n"                                                                              \
          "leave\n .cfi_def_cfa %%rsp, 8\n ret" ::"i"(target))
#define PUSHED_REGISTERS 56
// The stack pointer with which the present function was called.
#define CALLER_STACK() ((uptr)__builtin_frame_address(0) + 16)
// A function may keep data so far below its stack pointer.
#define STACK_REACH 128

// Has a signal's handler return to the system call that it has interrupted, if that ends at the pc.
INLINE void context_repeat_call(ucontext_t *c, long number, uptr pc, long interrupted) {
  greg_t *registers = c->uc_mcontext.gregs;
  if (context_pc(c) == pc && registers[REG_RAX] == interrupted) {
    registers[REG_RAX] = number;
    registers[REG_RIP] -= 2;
  }
}

// What a trap's handler knows of the system call, and can make of it.
INLINE long trapped_number(const ucontext_t *c) { return c->uc_mcontext.gregs[REG_RAX]; }
INLINE void trapped_return(ucontext_t *c, long result) { c->uc_mcontext.gregs[REG_RAX] = result; }
INLINE void trapped_repeat(ucontext_t *c) { c->uc_mcontext.gregs[REG_RIP] -= 2; }
INLINE void trapped_arguments(const ucontext_t *c, long arguments[6]) {
  const int registers[] = {REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9};
  for (int i = 0; i < 6; i++)
    arguments[i] = c->uc_mcontext.gregs[registers[i]];
}

INLINE struct clone_call clone_call_of(const long *a) {
  return (struct clone_call){(u32)a[0], a[1], (int *)a[2], (int *)a[3], a[4]};
}

// Copies a trap's context below an address, as the subprocess of that call is to find it. A stack of 0 stays the same.
INLINE ucontext_t *context_for_child(const ucontext_t *c, uptr top, uptr stack) {
  enum { LEAST_STATE = 512, STATE_HEAD = 464, EXTENDED_MAGIC = 0x46505853 };
  const u32 *head = (const u32 *)((const u8 *)c->uc_mcontext.fpregs + STATE_HEAD);
  uptr size = head[0] == EXTENDED_MAGIC ? head[1] : LEAST_STATE, state = round_down(top - size, 64);
  ucontext_t *copy = (ucontext_t *)round_down(state - sizeof *copy, 16);
  copy_in_place((void *)state, c->uc_mcontext.fpregs, size);
  copy_in_place(copy, c, offsetof(ucontext_t, uc_sigmask) + sizeof(u64));
  copy->uc_mcontext.fpregs = (void *)state;
  copy->uc_mcontext.gregs[REG_RAX] = 0;
  copy->uc_mcontext.gregs[REG_RSP] = (greg_t)(stack ? stack : context_sp(c));
  return copy;
}

// Goes on as a signal's handler would on its return.
__attribute__((naked, noreturn, unused)) static void context_resume(const ucontext_t *context) {
  __asm__("mov %rdi, %rsp\n mov $15, %eax\n syscall");
}

// The subprocess calls the function, on the stack below the context.
INLINE long clone_onto(struct clone_call c, void (*function)(const ucontext_t *), const ucontext_t *context) {
  enum { CLONE = 56 };
  long result = CLONE;
  register long r10 __asm__("r10") = (long)c.child_id, r8 __asm__("r8") = (long)c.storage;
  __asm__ volatile("syscall\n test %%eax, %%eax\n jnz 1f\n"
                   "mov %%rsi, %%rdi\n xor %%ebp, %%ebp\n call *%%rbx\n"
                   "1:"
                   : "+a"(result)
                   : "D"(c.flags), "S"(context), "d"(c.parent_id), "r"(r10), "r"(r8), "b"(function)
                   : "rcx", "r11", "memory");
  return result;
}
