// Tells when the program is idle, and so ready for the client's next message. A thread that waits for a fake socket
// never sleeps: it polls. The program is idle once each of those has polled without success, while /proc shows all
// other threads and subprocesses asleep.
#include "child/network/network.h"

#include <pthread.h>
#include <sys/wait.h>

#define MAX_WAITERS 256
// A program that never blocks is idle after so many polls without success.
#define IDLE_TRIES 8
// One that keeps polling after the client has left is stopped after so many calls.
#define CALLS_AFTER_LEAVING 100
// How long a sleeping thread may take to bind the address while another waits on some other.
#define BINDING_NS 300000000ul

static struct waiter {
  int thread;
  u32 interest, round; // the last in which it has tried
} waiters[MAX_WAITERS];
static u32 waiter_count, current_round, successes, calls_after_leaving;
static bool has_prover, counts_sleepers, is_busy;
static THREAD_LOCAL u32 blocked_tries;

#define EACH_WAITER(w)                                                                                                 \
  for (struct waiter *w = waiters; w < waiters + __atomic_load_n(&waiter_count, __ATOMIC_ACQUIRE); w++)                \
    if (__atomic_load_n(&w->thread, __ATOMIC_ACQUIRE))

u32 interest_in(const struct fake_socket *s) {
  if (!s)
    return 0;
  if (s == client.connection || (s == client.target && !s->listens))
    return WAITS_FOR_MORE;
  return s == client.target ? WAITS_FOR_CLIENT : s->bound ? WAITS_FOR_BOUND : WAITS_FOR_UNBOUND;
}

static void look_at(int task) {
  char text[256], state = 0;
  read_of_task(task, "/stat", text, sizeof text);
  for (const char *at = text; *at; at++)
    state = *at == ')' && at[1] ? at[2] : state;
  int call = 0;
  if (state == 'S' && counts_sleepers && read_of_task(task, "/syscall", text, sizeof text))
    parse_number(text, &call);
  is_busy |= state == 'R' || state == 'D' || call == SYS_nanosleep || call == SYS_clock_nanosleep;
}

static void look_at_thread(int thread) {
  EACH_WAITER(w) {
    if (w->thread == thread)
      return;
  }
  if (!is_busy)
    look_at(thread);
}

static void look_at_children(int thread) {
  char text[256];
  int child;
  read_of_task(thread, "/children", text, sizeof text);
  for (const char *at = text; *at;) {
    at = parse_number(at, &child);
    look_at(child);
  }
}

static bool others_sleep(void) {
  is_busy = false;
  if (!is_single_threaded())
    each_number_in("/proc/self/task", look_at_thread);
  if (!is_busy && SYS(waitid, P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0)
    each_number_in("/proc/self/task", look_at_children);
  return !is_busy;
}

// The first half of the proof that the program is idle: all others sleep. Each waiter then has to poll once more.
static bool begin_round(u64 since) {
  u32 interest = 0;
  EACH_WAITER(w) { interest |= w->interest; }
  // A thread in nanosleep counts as busy while the connection is open and no thread waits for it, since that thread may
  // be the one that serves it. It also does for a while before the address is bound.
  counts_sleepers = client.target ? client.connection && !(interest & WAITS_FOR_MORE) && !client_connection_is_closed()
                                  : now() - since < BINDING_NS;
  if (!others_sleep())
    return false;
  __atomic_add_fetch(&current_round, 1, __ATOMIC_SEQ_CST);
  return true;
}

static bool end_round(const struct waiter *own, u32 successes_before) {
  EACH_WAITER(w) {
    while (w != own && w->thread && __atomic_load_n(&w->round, __ATOMIC_ACQUIRE) != current_round)
      SYS(sched_yield, 0);
  }
  return others_sleep() && __atomic_load_n(&successes, __ATOMIC_ACQUIRE) == successes_before;
}

// False if the client has to wait for the program.
static bool let_client_act(u32 interest) {
  if (!client.target && (interest & WAITS_FOR_BOUND))
    fail_unbound("waits");
  if (client_go_on())
    return true;
  if (client.was_served)
    client_leave();
  return client.was_served;
}

static struct waiter *join_waiters(u32 interest) {
  int thread = (int)SYS(gettid, 0);
  for (u32 i = 0; i < MAX_WAITERS; i++) {
    if (__atomic_compare_exchange_n(&waiters[i].thread, &(int){0}, thread, false, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED)) {
      waiters[i].interest = interest;
      __atomic_fetch_max(&waiter_count, i + 1, __ATOMIC_ACQ_REL);
      return &waiters[i];
    }
  }
  fail("has more than 256 threads that wait for sockets: configure it with fewer");
}

static void leave_waiters(void *own) {
  __atomic_add_fetch(&successes, 1, __ATOMIC_SEQ_CST);
  __atomic_store_n(&((struct waiter *)own)->thread, 0, __ATOMIC_RELEASE);
}

static bool would_block(long result) { return result < 0 && errno == EAGAIN; }

// One waiter at a time is the prover: it shows that the program is idle, and has the client act.
static long try_until_idle(const struct wait *w, struct waiter *own) {
  for (u64 since = now();; pthread_testcancel()) {
    bool is_prover = !__atomic_exchange_n(&has_prover, true, __ATOMIC_ACQUIRE);
    u32 before = __atomic_load_n(&successes, __ATOMIC_ACQUIRE);
    bool proving = is_prover && begin_round(since);
    u32 round = __atomic_load_n(&current_round, __ATOMIC_SEQ_CST);
    long result = w->attempt(w);
    bool blocked = would_block(result), idle = false, acted = false;
    if (blocked) {
      __atomic_store_n(&own->round, round, __ATOMIC_RELEASE);
      idle = proving && end_round(own, before);
      acted = idle && let_client_act(w->interest);
    }
    if (is_prover)
      __atomic_store_n(&has_prover, false, __ATOMIC_RELEASE);
    if (!blocked)
      return result;
    if (acted && !w->blocks)
      return w->attempt(w);
    if (!acted && (idle || !w->blocks))
      return failing(EAGAIN);
    if (!acted)
      SYS(sched_yield, 0);
  }
}

long wait_with_client(struct wait *w) {
  if (client.stage == CLIENT_DONE &&
      __atomic_add_fetch(&calls_after_leaving, 1, __ATOMIC_RELAXED) > CALLS_AFTER_LEAVING)
    client_leave();
  long result = w->attempt(w);
  // The client connects, and sends its first message, without waiting for IDLE_TRIES polls.
  bool is_eager = (client.stage == CLIENT_NOT_STARTED && (w->interest & WAITS_FOR_CLIENT)) ||
                  (client.stage < CLIENT_SENDING && (w->interest & WAITS_FOR_MORE));
  if (!would_block(result) || (!w->blocks && !is_eager && ++blocked_tries < IDLE_TRIES)) {
    blocked_tries *= would_block(result);
    return result;
  }
  blocked_tries = 0;
  struct waiter *own = join_waiters(w->interest);
  pthread_cleanup_push(leave_waiters, own);
  result = try_until_idle(w, own);
  pthread_cleanup_pop(true);
  return result;
}

// Only the thread that has forked goes on in a subprocess.
void idle_forget_others(void) {
  set_bytes(waiters, 0, waiter_count * sizeof *waiters);
  has_prover = false;
}
