// Poison on the stack: frames and allocas as ASan's pass lays them out, and
// the clearing of frames that are left without returning.
#include "child/compiled/compiled.h"
#include "child/libc/hooks.h"

#include <signal.h>
#include <stdarg.h>
#include <ucontext.h>
#include <unwind.h>

#define ALLOCA_REDZONE 32ul

// Gives `count` granules the same shadow byte.
EXPORT void __sanshift_paint(uptr begin, uptr value, uptr count) {
  if (value)
    COUNT(inserts);
  if (!value)
    COUNT(deletes);
  if (value && value < GRANULE) {
    store_paint(begin, begin + value, KIND_ADDRESSABLE);
    store_paint(begin + value, begin + GRANULE, KIND_STACK_MID);
  } else {
    store_paint(begin, begin + count * GRANULE, value);
  }
}

// Gives up to eight granules the shadow bytes in `values`.
EXPORT void __sanshift_mark(uptr begin, u64 values, uptr count) {
  while (count) {
    u8 value = values;
    uptr run = 0;
    for (; run < count && (u8)values == value; run++)
      values >>= 8;
    __sanshift_paint(begin, value, run);
    begin += run * GRANULE;
    count -= run;
  }
}

EXPORT void __asan_alloca_poison(uptr begin, uptr size) {
  COUNT(inserts);
  store_paint(begin - ALLOCA_REDZONE, begin, KIND_ALLOCA_LEFT);
  store_paint(begin + size, round_up(begin + size, ALLOCA_REDZONE) + ALLOCA_REDZONE, KIND_ALLOCA_RIGHT);
}

static void clear_stack(uptr begin, uptr end) {
  COUNT(deletes);
  if (begin < end)
    store_paint(round_down(begin, GRANULE), round_down(end, GRANULE), KIND_ADDRESSABLE);
}

static void drop_frames(uptr begin, uptr end) {
  clear_stack(begin, end);
  if (begin < end)
    fake_frames_abandon((struct range){begin, end});
}

EXPORT void __asan_allocas_unpoison(uptr top, uptr bottom) {
  if (top)
    clear_stack(top, bottom);
}

// Clears all that lies below a live frame, for when it is not known how deep
// the abandoned frames went.
EXPORT void __sanshift_clear_below(uptr sp) {
  struct range stack = stack_around(sp);
  (stack.end ? drop_frames : clear_stack)(stack.begin, sp);
}

// The pass leaves this call only before functions that may jump to where we
// cannot tell. Like ASan, it then gives up the redzones of the live frames.
EXPORT void __asan_handle_no_return(void) {
  clear_stack(STACK_POINTER(), stack_around(STACK_POINTER()).end);
  fake_frames_mark_stale();
}

// Control is about to pass to the frame at `target`. The frames in between die,
// and those from there on keep their redzones.
static void leave_for(uptr target, uptr unknown_stack_reach) {
  uptr sp = STACK_POINTER();
  struct range stack = stack_around(sp);
  if (stack.end ? holds(stack, target) : target - sp < unknown_stack_reach) {
    // Stacks that we do not know may lie side by side, and all be live.
    (stack.end ? drop_frames : clear_stack)(sp, target);
    return;
  }
  // Between fibres both stacks stay live. A signal handler's does not.
  stack_t alternate = {0};
  if (SYS(sigaltstack, 0, &alternate) == 0 && (alternate.ss_flags & SS_ONSTACK)) {
    drop_frames(sp, (uptr)alternate.ss_sp + alternate.ss_size);
    if (stack_around(target).end)
      __sanshift_clear_below(target);
  }
}

// A stack that the fibre has freed on its way out keeps that poison.
static void clear_fibre(struct range stack) {
  struct allocation a;
  if (find_around(stack.begin, &a) && a.freed)
    return;
  // Tokens are cleared by reading, and the bottom of a stack may be a guard page or unmapped.
  uptr begin = stack.end;
  if (!store_traits.in_band)
    begin = stack.begin;
  while (begin > stack.begin && readable(begin - GRANULE))
    begin = larger(stack.begin, round_down(begin - 1, PAGE));
  clear_stack(round_up(begin, GRANULE), stack.end);
}

static bool is_fibre(struct range stack) {
  return stack.end && stack.end != thread_stack.end && stack.end != window_stack.end;
}

// A fibre that is left by a longjmp may never be resumed, and ASan wipes it too.
static void long_jump_to(uptr target) {
  struct range stack = stack_around(STACK_POINTER());
  if (is_fibre(stack) && !holds(stack, target))
    clear_fibre((struct range){STACK_POINTER(), stack.end});
  leave_for(target, MIB(1));
}

#define JUMP(name)                                                                                                     \
  REPLACE(void, name, (const uptr *buffer, int value)) {                                                               \
    long_jump_to(jump_buffer_sp(buffer));                                                                              \
    REAL(name)(buffer, value);                                                                                         \
  }
JUMP(longjmp)
JUMP(_longjmp)
JUMP(siglongjmp)
JUMP(__longjmp_chk)

// Every personality routine calls this just before it enters a landing pad, so
// it also covers exceptions that uninstrumented code catches.
REPLACE(void, _Unwind_SetIP, (struct _Unwind_Context * context, uptr pc)) {
  leave_for(_Unwind_GetCFA(context), MIB(64));
  REAL(_Unwind_SetIP)(context, pc);
}

REPLACE(int, setcontext, (const ucontext_t *to)) {
  leave_for(context_sp(to), 0);
  return REAL(setcontext)(to);
}

static THREAD_LOCAL struct range left_stack;
static THREAD_LOCAL bool ended_fibre;

// The program may drop a suspended fibre and use its stack for something else,
// so, as in ASan, a fibre loses its redzones when it yields.
REPLACE(int, swapcontext, (ucontext_t * from, const ucontext_t *to)) {
  uptr sp = context_sp(to);
  struct range stack = stack_around(sp);
  bool to_fibre = is_fibre(stack);
  int result = REAL(swapcontext)(from, to);
  if (to_fibre && stack_around(sp).end == stack.end && !holds(stack, STACK_POINTER()))
    clear_fibre(stack);
  return result;
}

REPLACE(void, makecontext, (ucontext_t * context, void (*function)(void), int count, ...)) {
  uptr a[16] = {0};
  if (count > (int)COUNT_OF(a))
    fail("cannot follow a makecontext with more than 16 arguments: pass a pointer to a struct");
  va_list arguments;
  va_start(arguments, count);
  for (int i = 0; i < count; i++)
    a[i] = va_arg(arguments, uptr);
  va_end(arguments);
  uptr begin = (uptr)context->uc_stack.ss_sp;
  remember_fibre(begin, context->uc_stack.ss_size);
  clear_fibre((struct range){begin, begin + context->uc_stack.ss_size});
  REAL(makecontext)(context, function, count, a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11],
                    a[12], a[13], a[14], a[15]);
}

EXPORT void __sanitizer_start_switch_fiber(void **fake_stack, const void *bottom, uptr size) {
  left_stack = stack_around(STACK_POINTER());
  if (fake_stack)
    *fake_stack = 0;
  else // the fibre is ending
    __asan_handle_no_return();
  ended_fibre = !fake_stack && is_fibre(left_stack);
  remember_fibre((uptr)bottom, size);
}

EXPORT void __sanitizer_finish_switch_fiber(void *fake_stack, uptr *old_bottom, uptr *old_size) {
  (void)fake_stack;
  if (ended_fibre)
    fake_frames_abandon(left_stack);
  ended_fibre = false;
  if (old_bottom)
    *old_bottom = left_stack.begin;
  if (old_size)
    *old_size = left_stack.end - left_stack.begin;
}
