// Ways to abandon frames. Their poison must go, or a good twin trips over it.
#include "../cases/case.h"

#include "elsewhere.h"

#include <alloca.h>

#define DYNAMIC "dynamic-stack-buffer-overflow"

// An alloca takes the stack as it finds it.
NOINLINE static void sweep_stack(int bad) {
  volatile char *all = hide(alloca(n(6000)));
  for (int i = 0; i < 6000 + bad; i++)
    all[i] = 1;
}

NOINLINE static void from_depth(int depth, void (*leave)(void)) {
  char a[21];
  hide(a);
  depth ? from_depth(depth - 1, leave) : leave();
  hide(a);
}

NOINLINE static void abandon_frames(void (*leave)(void)) {
  volatile int left = 0;
  getcontext(&resume_at);
  if (!left++)
    from_depth(8, leave);
}

// The statement is a call that does not return.
#define LEAVING(name, statement)                                                                                       \
  static void leave_##name(void) { statement; }                                                                        \
  CASE(name, DYNAMIC) { abandon_frames(leave_##name), sweep_stack(bad); }

static ucontext_t abandoned;
NOINLINE static void swap(void) { swapcontext(&abandoned, &resume_at); }
NOINLINE _Noreturn static void by_swap(void) { swapcontext(&abandoned, &resume_at), __builtin_unreachable(); }
NOINLINE _Noreturn static void by_callee(void) { swap(), __builtin_unreachable(); }
NOINLINE _Noreturn static void by_foreign_callee(void) { switch_away(), __builtin_unreachable(); }
NOINLINE _Noreturn static void by_pointer(void) { ((void (*)(void))hide(swap))(), __builtin_unreachable(); }
NOINLINE _Noreturn static void by_set(void) { setcontext(&resume_at), __builtin_unreachable(); }
__attribute__((weak)) void replaceable_failure(void) { longjmp(landing, 1); }

LEAVING(noreturn_swaps_context, by_swap())
LEAVING(noreturn_sets_context, by_set())
LEAVING(noreturn_has_a_callee_that_swaps, by_callee())
LEAVING(noreturn_has_a_foreign_callee, by_foreign_callee())
LEAVING(noreturn_calls_a_pointer, by_pointer())
LEAVING(noreturn_in_another_module, switch_away_for_good())
LEAVING(noreturn_is_replaced, replaceable_failure())
LEAVING(noreturn_has_a_name_of_libc, errx(1, "failed"))
LEAVING(exit_handler_swaps, (atexit(swap), exit(1)))

// __builtin_setjmp keeps the frame pointer, the landing and the stack pointer.
static void *registers[5];

NOINLINE _Noreturn static void by_assembly(void) {
  __asm__ volatile("mov (%0), %%rbp; mov 16(%0), %%rsp; jmp *8(%0)" ::"a"(registers) : "memory");
  __builtin_unreachable();
}

__attribute__((no_sanitize("address"))) NOINLINE static void unchecked_jump(void) { __builtin_longjmp(registers, 1); }
NOINLINE _Noreturn static void by_unchecked_callee(void) { unchecked_jump(), __builtin_unreachable(); }

__attribute__((disable_tail_calls)) NOINLINE static void abandon_frames_by_registers(void (*leave)(void)) {
  if (!__builtin_setjmp(registers))
    from_depth(8, leave);
}

static void leave_by_assembly(void) { by_assembly(); }
static void leave_by_unchecked_callee(void) { by_unchecked_callee(); }

CASE(noreturn_jumps_in_assembly, DYNAMIC) { abandon_frames_by_registers(leave_by_assembly), sweep_stack(bad); }
CASE(noreturn_jumps_unchecked, DYNAMIC) { abandon_frames_by_registers(leave_by_unchecked_callee), sweep_stack(bad); }

static void leave_by_longjmp(void) { log_and_jump("giving up"); }

CASE(overflow_after_foreign_noreturn, "+stack-buffer-overflow") {
  char a[9];
  if (!setjmp(landing))
    from_depth(8, leave_by_longjmp);
  sweep_stack(0);
  WRITE(a, 8 + bad);
}

CASE(longjmp_into_ended_block, "+stack-buffer-overflow") {
  {
    char a[9];
    hide(a);
    if (setjmp(landing)) {
      WRITE(a, 8 + bad);
      return;
    }
  }
  longjmp(landing, 1);
}

// Beginning a scope anew must leave the values in it.
CASE(longjmp_into_live_block, "+stack-buffer-overflow") {
  char a[21];
  strcpy(hide(a), "twenty characters...");
  if (!setjmp(landing))
    from_depth(8, leave_by_longjmp);
  if (strcmp(hide(a), "twenty characters..."))
    abort();
  WRITE(a, 20 + bad);
}

static void run_fibre(void) { from_depth(8, leave_by_longjmp); }

CASE(longjmp_out_of_a_fibre, DYNAMIC) {
  enum { SIZE = 1 << 16 };
  char *stack = hide(alloca(n(SIZE)));
  ucontext_t fibre;
  getcontext(&fibre);
  fibre.uc_stack = (stack_t){.ss_sp = stack, .ss_size = SIZE};
  makecontext(&fibre, run_fibre, 0);
  if (!setjmp(landing))
    setcontext(&fibre);
  memset(hide(stack), 0, SIZE);
  sweep_stack(bad);
}
