#include "case.h"

#include <pthread.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>

static void in_thread(void *(*function)(void *), long argument) {
  pthread_t thread;
  pthread_create(&thread, NULL, function, (void *)argument);
  pthread_join(thread, NULL);
}

static void *overflow_stack(void *bad) { char a[9]; WRITE(a, 8 + (long)bad); return NULL; }
static void *release(void *pointer) { free(pointer); return NULL; }
static void *use_much_stack(void *unused) { char all[8000]; memset(hide(all), 0, sizeof all); return unused; }
NOINLINE static void *recurse(void *depth) { char a[100]; WRITE(a, 0); return depth ? hide(recurse((char *)depth - 1)) : NULL; }

CASE(thread_stack, "stack-buffer-overflow") { in_thread(overflow_stack, bad); }
CASE(thread_recursion, "stack-overflow") { in_thread(recurse, bad ? -1 : 100); }

CASE(freed_by_thread, "heap-use-after-free") {
  char *p = block(10);
  in_thread(release, bad ? (long)p : 0);
  READ(p, 0);
}

NOINLINE static void end_from_depth(int depth, long cancel) {
  char a[10], b[50];
  hide(a), hide(b);
  if (depth)
    end_from_depth(depth - 1, cancel);
  else if (cancel)
    pthread_cancel(pthread_self()), pthread_testcancel();
  else
    pthread_exit(NULL);
  hide(a);
}

static void clean_up(void *unused) { use_much_stack(unused); }

static void *end_early(void *cancel) {
  pthread_cleanup_push(clean_up, NULL);
  end_from_depth(10, (long)cancel);
  pthread_cleanup_pop(0);
  return NULL;
}

// The next thread gets the same stack.
CASE(thread_exit, "stack-buffer-overflow") { in_thread(end_early, 0); in_thread(use_much_stack, 0); in_thread(overflow_stack, bad); }

#ifndef STOCK_ASAN // which raises a false alarm here
CASE(thread_cancelled, "+stack-buffer-overflow") { in_thread(end_early, 1); in_thread(use_much_stack, 0); in_thread(overflow_stack, bad); }
#endif

static pthread_barrier_t all_started;

static void *churn(void *bad) {
  pthread_barrier_wait(&all_started);
  for (int i = 1; i < 100; i++) {
    char *p = block(i);
    READ(p, i - 1 + (bad && i == 99));
    free(p);
  }
  return NULL;
}

CASE(two_hundred_threads, "heap-buffer-overflow") {
  pthread_t threads[200];
  pthread_barrier_init(&all_started, NULL, 200);
  for (long i = 0; i < 200; i++)
    if (pthread_create(&threads[i], NULL, churn, (void *)(long)(bad && i == 150)))
      abort();
  for (int i = 0; i < 200; i++)
    pthread_join(threads[i], NULL);
}

static volatile int ticks, overflow_at;
static void on_tick(int signal) { char a[9]; (void)signal; WRITE(a, 8 + (++ticks == overflow_at)); }

// The signals arrive in the middle of the runtime's own work.
CASE(signal_handler, "stack-buffer-overflow") {
  overflow_at = bad ? 50 : -1;
  signal(SIGALRM, on_tick);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
  while (ticks < 50)
    free(block(20)), overflow_stack(0);
  setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

static void on_fault(int signal) { (void)signal; _exit(0); }

CASE(own_fault_handler, "heap-use-after-free") {
  signal(SIGSEGV, on_fault);
  char *p = malloc(n(1 << 20));
  free(hide(p));
  READ(bad ? p + 500000 : NULL, 0);
}

CASE(forked_child, "heap-buffer-overflow") {
  int status;
  char *p = block(5);
  if (fork() == 0) {
    READ(p, 4 + bad);
    _exit(0);
  }
  wait(&status);
  exit(status != 0);
}

#ifndef STOCK_ASAN // which reports the child's signal
CASE(death_test, "+heap-buffer-overflow") {
  int status;
  if (fork() == 0)
    raise(SIGSEGV);
  wait(&status);
  READ(block(5), 4 + (bad || WTERMSIG(status) != SIGSEGV));
}
#endif

CASE(harmless_exit_status, "heap-buffer-overflow") {
  READ(block(5), 4 + bad);
  if (system("exit 23") != 23 << 8)
    abort();
}
