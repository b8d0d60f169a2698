// Threads and forks: each thread is counted, knows its stack, and leaves it clean.
#include "child/libc/libc.h"

#include <pthread.h>
#include <stdlib.h>

bool in_forked_child;

u32 threads_running;
THREAD_LOCAL bool thread_is_running;

static u32 threads_created;

struct thread_start {
  void *(*function)(void *);
  void *argument;
  u32 number;
};

// A search for leaks holds this lock, so it always finds threads_running and each thread's flag in agreement.
static void set_running(bool running) {
  lock(&heap_lock);
  threads_running += running - thread_is_running;
  thread_is_running = running;
  unlock(&heap_lock);
}

// pthread_exit and cancellation skip the frames' own clean-up.
static void clear_abandoned_frames(void *unused) {
  (void)unused;
  __sanshift_clear_below(STACK_POINTER());
}

static void end_thread(void *signal_stack) {
  signal_stack_stop((uptr)signal_stack);
  fake_frames_leave_thread();
  // Thread-local variables lie above the stack, and the next thread there must not meet their manual poison.
  if (!store_traits.in_band && !host.checks_heap_only && holds(thread_stack, STACK_POINTER()))
    store_paint_manual(round_down(STACK_POINTER(), GRANULE), round_down(thread_stack.end, GRANULE), KIND_ADDRESSABLE);
  set_running(false);
}

static void *run_thread(void *argument) {
  struct thread_start start = *(struct thread_start *)argument;
  thread_number = start.number;
  // Until here the argument is kept alive by its block, and the thread need not be stopped for a search.
  set_running(true);
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
    void *bottom;
    size_t size;
    pthread_attr_getstack(&attributes, &bottom, &size);
    thread_stack = (struct range){(uptr)bottom, (uptr)bottom + size};
    pthread_attr_destroy(&attributes);
  }
  free(argument);
  // The stacks of the threads that a fork left behind are reused as they are.
  if (in_forked_child)
    clear_abandoned_frames(0);

  void *result;
  pthread_cleanup_push(end_thread, (void *)signal_stack_start());
  pthread_cleanup_push(clear_abandoned_frames, 0);
  result = start.function(start.argument);
  leaks_keep_result(result);
  pthread_cleanup_pop(false);
  pthread_cleanup_pop(true);
  return result;
}

REPLACE(int, pthread_create,
        (pthread_t * thread, const pthread_attr_t *attributes, void *(*function)(void *), void *argument)) {
  before_thread();
  if (block->options.asan.strict_init_order) // the thread would meet the poison of files whose turn is over
    globals_stop_checking_order();
  note_unsteady(UNSTEADY_THREADS);
  if (mailbox->reuse && is_single_threaded())
    signals_watch_for_races();
  // What libc allocates here stays with the thread's stack, which it keeps for the next.
  __lsan_disable();
  struct thread_start *start = malloc(sizeof *start);
  u32 number = __atomic_add_fetch(&threads_created, 1, __ATOMIC_RELAXED);
  trace_thread(number);
  *start = (struct thread_start){function, argument, number};
  int error = REAL(pthread_create)(thread, attributes, run_thread, start);
  __lsan_enable();
  if (error)
    free(start);
  if (number == 1) // glibc has now taken its own signal
    stall_listen();
  return error;
}

REPLACE(void, pthread_exit, (void *result)) {
  leaks_keep_result(result);
  if (!thread_number)
    set_running(false);
  REAL(pthread_exit)(result);
}

static int released(pthread_t thread, int error) {
  if (!error)
    leaks_drop_result(thread);
  return error;
}

REPLACE(int, pthread_detach, (pthread_t thread)) { return released(thread, REAL(pthread_detach)(thread)); }

#define JOINS(name, parameters, ...)                                                                                   \
  REPLACE(int, name, parameters) {                                                                                     \
    check_range(#name, out, out ? sizeof *out : 0, ACCESS_WRITE);                                                      \
    return released(thread, REAL(name)(__VA_ARGS__));                                                                  \
  }
JOINS(pthread_join, (pthread_t thread, void **out), thread, out)
JOINS(pthread_tryjoin_np, (pthread_t thread, void **out), thread, out)
JOINS(pthread_timedjoin_np, (pthread_t thread, void **out, const void *until), thread, out, until)

static void before_fork(void) {
  lock(&traces_lock);
  lock(&heap_lock);
  lock(&store_lock);
}

static void after_fork(void) {
  unlock(&store_lock);
  unlock(&heap_lock);
  unlock(&traces_lock);
}

static void in_child(void) {
  in_forked_child = true;
  // The other threads are gone from the subprocess, so all that only they pointed to would look leaked.
  detects_leaks &= threads_running == 1;
  after_fork();
}

void threads_start(void) {
  set_running(true);
  // Being the first to register, ours run last before a fork and first after it.
  pthread_atfork(before_fork, after_fork, in_child);
}
