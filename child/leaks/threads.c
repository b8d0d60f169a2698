// Stops the other threads for a search, each in a signal's handler, where it says what it holds.
// The signal is the one by which glibc reaches all threads, and which it lets no program block.
#include "child/leaks/leaks.h"

#include <dlfcn.h>
#include <linux/futex.h>

#define STOP_SIGNAL 33
#define MAX_THREADS (1ul << 16)
#define STOP_PATIENCE 3000000000ul // nanoseconds

static NOT_REWOUND struct stopping {
  u32 count, standing_still, in_handler;
  bool awaited;
  struct kernel_action libc_action; // ours stays in its place after a rewind
  struct stop {
    int thread;
    bool stopped, counted;
    long call; // the system call that it was in
    uptr call_pc;
    struct thread_roots roots;
  } stops[MAX_THREADS];
} *stopping;

static uptr static_storage_size, control_block_size;

void world_start(void) {
  stopping = reserve_not_rewound(sizeof *stopping);
  void (*measure)(uptr *size, uptr *alignment) = dlsym(RTLD_NEXT, "_dl_get_tls_static_info");
  const u32 *size = dlsym(RTLD_NEXT, "_thread_db_sizeof_pthread");
  dlerror();
  if (!measure)
    fail("cannot find the threads' storage in this libc: set detect_leaks=0");
  measure(&static_storage_size, &(uptr){0});
  control_block_size = size ? *size : OLD_CONTROL_BLOCK_SIZE;
}

struct thread_roots roots_of_thread(struct range saved, uptr sp) {
  struct thread_roots t = {saved, .storage = thread_storage(static_storage_size, control_block_size)};
  bool is_first = thread_stack.end && !thread_number;
  struct range own = is_first && !holds(thread_stack, sp) ? window_stack : thread_stack, present = stack_around(sp);
  // glibc puts a thread's storage at the top of its stack.
  if (holds(own, t.storage.begin))
    own.end = t.storage.begin;
  if (!own.end && t.storage.begin - sp < MIB(1024)) // libc has started this thread by itself
    own = (struct range){sp, t.storage.begin};
  if (holds(own, sp) && (!present.end || present.end >= own.end)) {
    t.stack = (struct range){sp, own.end};
  } else { // a fibre, or a handler's stack
    t.stack = (struct range){sp, present.end};
    t.whole_stack = own;
  }
  return t;
}

static struct stop *stop_of(int thread) {
  for (u32 i = __atomic_load_n(&stopping->count, __ATOMIC_ACQUIRE); i--;)
    if (stopping->stops[i].thread == thread)
      return &stopping->stops[i];
  return 0;
}

HANDLER static void on_stop_signal(int signal, siginfo_t *info, void *context) {
  if (info->si_code != SI_QUEUE) {
    if (stopping->libc_action.handler >= PAGE)
      ((void (*)(int, siginfo_t *, void *))stopping->libc_action.handler)(signal, info, context);
    return;
  }
  __atomic_add_fetch(&stopping->in_handler, 1, __ATOMIC_SEQ_CST);
  struct stop *s = __atomic_load_n(&stopping->standing_still, __ATOMIC_SEQ_CST) ? stop_of((int)SYS(gettid, 0)) : 0;
  if (s) {
    // The kernel has saved the registers on the same stack.
    uptr sp = context_sp(context) - STACK_REACH;
    s->roots = roots_of_thread((struct range){(uptr)context, sp}, sp);
    s->counted = thread_is_running;
    __atomic_store_n(&s->stopped, true, __ATOMIC_RELEASE);
    while (__atomic_load_n(&stopping->standing_still, __ATOMIC_ACQUIRE))
      SYS(futex, &stopping->standing_still, FUTEX_WAIT_PRIVATE, 1, 0);
    // The program must not see its sleep or poll cut short.
    context_repeat_call(context, s->call, s->call_pc, -EINTR);
  }
  __atomic_sub_fetch(&stopping->in_handler, 1, __ATOMIC_SEQ_CST);
}

// A thread that is starting or ending blocks all signals, and so does an emulator's own.
static bool can_be_stopped(int thread) {
  char status[4096];
  u64 blocked;
  if (!read_of_task(thread, "/status", status, sizeof status) || *text_after(status, "State:\t") == 'Z')
    return false;
  parse_wide_hex(text_after(status, "SigBlk:\t"), &blocked);
  return (blocked & host.stop_signal_mask) != host.stop_signal_mask;
}

// The file has the call's number first, and the pc last.
static void note_call(struct stop *s) {
  char text[256];
  read_of_task(s->thread, "/syscall", text, sizeof text);
  const char *at = text;
  for (; *at >= '0' && *at <= '9'; at++)
    s->call = s->call * 10 + *at - '0';
  while (at > text && *(at = text_after(at, " 0x")))
    parse_hex(at, &s->call_pc);
}

static void ask_to_stop(int thread) {
  struct stop *s = stop_of(thread);
  if (thread == SYS(gettid, 0) || (s && __atomic_load_n(&s->stopped, __ATOMIC_ACQUIRE)) || !can_be_stopped(thread))
    return;
  stopping->awaited = true;
  if (s || stopping->count == MAX_THREADS)
    return;
  s = &stopping->stops[stopping->count];
  *s = (struct stop){thread};
  note_call(s);
  __atomic_add_fetch(&stopping->count, 1, __ATOMIC_RELEASE);
  SYS(rt_tgsigqueueinfo, SYS(getpid, 0), thread, STOP_SIGNAL,
      (&(siginfo_t){.si_signo = STOP_SIGNAL, .si_code = SI_QUEUE}));
}

static bool all_have_stopped(void) {
  stopping->awaited = false;
  each_number_in("/proc/self/task", ask_to_stop);
  u32 counted = thread_is_running;
  for (u32 i = 0; i < stopping->count; i++)
    counted += __atomic_load_n(&stopping->stops[i].stopped, __ATOMIC_ACQUIRE) && stopping->stops[i].counted;
  return !stopping->awaited && counted >= threads_running;
}

bool world_stop(void) {
  if (is_single_threaded())
    return true;
  struct kernel_action before;
  // SA_NODEFER, or a thread that is still in the last search's handler would seem to block the signal.
  install_handler(STOP_SIGNAL, on_stop_signal, SA_RESTART | SA_NODEFER, &before);
  if (before.handler != (uptr)on_stop_signal)
    stopping->libc_action = before;
  __atomic_store_n(&stopping->standing_still, true, __ATOMIC_SEQ_CST);
  // A thread may start another just before it stops, so the list is read once more when all on it have.
  for (u64 deadline = now() + STOP_PATIENCE; now() < deadline; SYS(nanosleep, (&(struct timespec){0, 20000}), 0))
    if (all_have_stopped() && all_have_stopped()) // NOLINT(misc-redundant-expression)
      return true;
  return false;
}

void world_each_stopped(void (*visit)(const struct thread_roots *)) {
  for (u32 i = 0; i < stopping->count; i++)
    if (stopping->stops[i].stopped)
      visit(&stopping->stops[i].roots);
}

void world_resume(void) {
  if (!stopping->standing_still)
    return;
  __atomic_store_n(&stopping->standing_still, false, __ATOMIC_SEQ_CST);
  SYS(futex, &stopping->standing_still, FUTEX_WAKE_PRIVATE, MAX_THREADS);
  while (__atomic_load_n(&stopping->in_handler, __ATOMIC_SEQ_CST))
    SYS(sched_yield, 0);
  stopping->count = 0;
}
