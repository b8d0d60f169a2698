// Threads and forks: each thread knows its stack, and leaves it clean.
#include "child/heap/runtime.h"
#include "child/replace/replace.h"

#include <pthread.h>
#include <stdlib.h>

THREAD_LOCAL u32 thread_number;
bool in_forked_child;

static u32 threads_created;

struct thread_start {
  void *(*function)(void *);
  void *argument;
  u32 number;
};

void __sanshift_clear_below(uptr sp);

// pthread_exit and cancellation skip the frames' own clean-up.
static void clear_abandoned_frames(void *unused) {
  (void)unused;
  __sanshift_clear_below(STACK_POINTER());
}

static void drop_signal_stack(void *stack) { signal_stack_stop((uptr)stack); }

static void *run_thread(void *argument) {
  struct thread_start start = *(struct thread_start *)argument;
  free(argument);
  thread_number = start.number;
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
    void *bottom;
    size_t size;
    pthread_attr_getstack(&attributes, &bottom, &size);
    thread_stack = (struct range){(uptr)bottom, (uptr)bottom + size};
    pthread_attr_destroy(&attributes);
  }
  // The stacks of the threads that a fork left behind are reused as they are.
  if (in_forked_child)
    clear_abandoned_frames(0);

  void *result;
  pthread_cleanup_push(drop_signal_stack, (void *)signal_stack_start());
  pthread_cleanup_push(clear_abandoned_frames, 0);
  result = start.function(start.argument);
  pthread_cleanup_pop(false);
  pthread_cleanup_pop(true);
  return result;
}

REPLACE(int, pthread_create,
        (pthread_t * thread, const pthread_attr_t *attributes, void *(*function)(void *), void *argument)) {
  before_thread();
  struct thread_start *start = malloc(sizeof *start);
  *start = (struct thread_start){function, argument, __atomic_add_fetch(&threads_created, 1, __ATOMIC_RELAXED)};
  int error = REAL(pthread_create)(thread, attributes, run_thread, start);
  if (error)
    free(start);
  return error;
}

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
  after_fork();
}

// Being the first to register, ours run last before a fork and first after it.
void threads_start(void) { pthread_atfork(before_fork, after_fork, in_child); }
