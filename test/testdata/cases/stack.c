#include "case.h"

#include <alloca.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <ucontext.h>

#define OVERFLOW "stack-buffer-overflow"
#define DYNAMIC "dynamic-stack-buffer-overflow"
#define GLOBAL "global-buffer-overflow"

CASE(stack_past_end, OVERFLOW) { char a[13]; WRITE(a, 12 + bad); }
CASE(stack_past_word, OVERFLOW) { long a[4] = {0}; READ(a, 31 + bad); }
CASE(stack_underflow, "stack-buffer-underflow") { char a[13]; WRITE(a, -bad); }
CASE(stack_between_variables, OVERFLOW) { char a[5], b[7], c[900]; hide(a), hide(c); WRITE(b, 6 + bad); }
CASE(stack_large, OVERFLOW) { char a[70001]; WRITE(a, 70000 + bad); }
CASE(stack_overaligned, OVERFLOW) { _Alignas(256) char a[300]; WRITE(a, 299 + bad); }
CASE(stack_string_without_terminator, "+" OVERFLOW) {
  char a[100];
  memset(hide(a), 'a', 99);
  if (!bad)
    a[99] = 0;
  use(strlen(hide(a)));
}

CASE(alloca_past_end, DYNAMIC) { WRITE(alloca(n(13)), 12 + bad); }
CASE(alloca_underflow, DYNAMIC) { WRITE(alloca(n(32)), -bad); }

CASE(variable_length_arrays, DYNAMIC) {
  for (int size = 100; size > 0; size -= 33) {
    char a[n(size)];
    memset(hide(a), 0, size);
    WRITE(a, size - 1 + (bad && size == 1));
  }
}

CASE(use_after_scope, "stack-use-after-scope") {
  char outer[8], *p;
  {
    char inner[20];
    p = hide(inner);
  }
  WRITE(bad ? p : outer, 3);
}

CASE(use_after_scope_of_loop, "stack-use-after-scope") {
  int *last = NULL;
  for (int i = 0; i < 3; i++) {
    int inner[200] = {0};
    READ(last = hide(inner), 799);
  }
  if (bad)
    READ(last, 0);
}

NOINLINE static long descend(long depth) {
  char frame[200];
  WRITE(frame, 0);
  return depth ? descend(depth - 1) + frame[n(0)] : 0;
}

CASE(runaway_recursion, "stack-overflow") { use(descend(bad ? -1 : 5000)); }

CASE(raised_stack_limit, "+stack-overflow") {
  struct rlimit limit;
  getrlimit(RLIMIT_STACK, &limit);
  limit.rlim_cur = 60 << 20;
  setrlimit(RLIMIT_STACK, &limit);
  use(descend(bad ? -1 : 50000));
}

CASE(stack_limit_by_prlimit, "+stack-overflow") {
  struct rlimit limit;
  getrlimit(RLIMIT_STACK, &limit);
  limit.rlim_cur = 60 << 20;
  prlimit(0, RLIMIT_STACK, &limit, NULL);
  use(descend(bad ? -1 : 50000));
}

NOINLINE static int tail_called(int depth) {
  char frame[20];
  WRITE(frame, 19);
  if (depth == 0)
    return 0;
#ifdef __clang__
  __attribute__((musttail))
#endif
  return tail_called(depth - 1);
}

// Stale poison from abandoned frames would lie where this one's array does.
NOINLINE static void use_much_stack(void) {
  char all[8000];
  memset(hide(all), 0, sizeof all);
}

CASE(musttail, OVERFLOW) { char a[9]; use(tail_called(100)); use_much_stack(); WRITE(a, 8 + bad); }

NOINLINE static void from_depth(int depth, void (*leave)(void)) {
  char a[10], b[50];
  hide(a), hide(b);
  depth ? from_depth(depth - 1, leave) : leave();
  hide(a);
}

static sigjmp_buf landing;
static void *builtin_landing[5];
static void jump(void) { siglongjmp(landing, 1); }
static void jump_builtin(void) { __builtin_longjmp(builtin_landing, 1); }
static void raise_signal(void) { raise(SIGUSR1); }
static void jump_from_handler(int signal) { from_depth(signal, jump); }

CASE(overflow_after_longjmp, "+" OVERFLOW) {
  char a[9];
  if (!sigsetjmp(landing, 0))
    from_depth(10, jump);
  use_much_stack();
  WRITE(a, 8 + bad);
}

CASE(builtin_longjmp, "heap-buffer-overflow") {
  if (!__builtin_setjmp(builtin_landing))
    from_depth(10, jump_builtin);
  use_much_stack();
  READ(block(3), 2 + bad);
}

CASE(longjmp_from_signal_stack, "+" OVERFLOW) {
  char a[9];
  stack_t alternate = {.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
  sigaltstack(&alternate, NULL);
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = jump_from_handler, .sa_flags = SA_ONSTACK}, NULL);
  if (!sigsetjmp(landing, 1))
    from_depth(10, raise_signal);
  use_much_stack();
  memset(hide(alternate.ss_sp), 0, alternate.ss_size);
  WRITE(a, 8 + bad);
}

static void leave_process(void) { _exit(0); }

CASE(vfork_child_leaves_frames, "heap-buffer-overflow") {
  if (vfork() == 0)
    from_depth(10, leave_process);
  wait(NULL);
  use_much_stack();
  READ(block(3), 2 + bad);
}

static ucontext_t outside, fibre;
static void yield(void) { swapcontext(&fibre, &outside); }

static void on_fibre(int bad) {
  char a[9];
  WRITE(a, 8 + bad);
  from_depth(5, yield);
}

CASE(fibre, OVERFLOW) {
  static char stack[1 << 16];
  for (int round = 0; round < 2; round++) {
    getcontext(&fibre);
    fibre.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&fibre, (void (*)(void))on_fibre, 1, bad && round);
    swapcontext(&outside, &fibre);
    memset(hide(stack), 0, sizeof stack);
  }
}

char exported[13];
static int numbers[5] = {1, 2, 3};
static const char constant[] = "constant";
static const short table[256] = {1, 2, 3}, short_table[200] = {1, 2, 3};
static char vast[300 << 20];

CASE(global_past_end, GLOBAL) { WRITE(exported, 12 + bad); }
CASE(global_initialised, GLOBAL) { use(((volatile int *)numbers)[n(4 + bad)]); }
CASE(global_constant, GLOBAL) { READ(constant, 8 + bad); }
CASE(global_literal, GLOBAL) { READ("literal", 7 + bad); }
CASE(global_table, GLOBAL) { use(table[(unsigned char)n(255)] + short_table[(unsigned char)n(199 + bad)]); }
CASE(global_vast, GLOBAL) { WRITE(vast, sizeof vast - 1 + bad); }
CASE(write_to_constant, "SEGV") { WRITE(bad ? constant : exported, 0); }

// Code that runs before any constructor of ours.
static int early[3];
static int seven(void) { return 7; }
#if __clang_major__ < 19 && !defined(__AFL_COMPILER) // stock ASan of that age crashes here
__attribute__((no_sanitize("address")))
#endif
static void *resolve(void) { char a[4]; ((volatile char *)a)[early[2]] = 1; ((volatile int *)early)[early[2]]++; return seven; }
int resolved(void) __attribute__((ifunc("resolve")));
static void before_all(void) { char a[4]; WRITE(a, 3); free(block(10)); early[1]++; }
__attribute__((section(".preinit_array"), used)) static void (*preinit)(void) = before_all;

CASE(early_code, GLOBAL) { READ(early, resolved() + early[0] + early[1] + 2 + bad); }
