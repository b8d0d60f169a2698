// Waits that name no descriptor. A nap is a sleep for a time: it may be part of the work on a message, or a timer's
// that never ends. A wait for a subprocess or a signal has to serve the client, if that subprocess is another program.
#include "child/network/network.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>

// How long a napping thread may take to bind the address while another waits on some other.
#define BINDING_NS (300 * MILLISECOND)
// At each step the client waits once for naps of up to a second, and then a few times for short ones.
#define MAX_PAUSES 8
#define SHORT_NAP_NS (50 * MILLISECOND)
// A timer that is faster than this may be a worker that polls a queue.
#define POLLING_NAP_NS (10 * MILLISECOND)
// A timer may be so fast that it wakes during every survey.
#define MAX_SPOILT_ROUNDS 64

static void end_nap(void *own) { waiters_leave(own); }

// A thread is a timer if it was napping when the client came, or was on its way from one nap to the next.
static THREAD_LOCAL struct early_naps {
  // A fork's copy of this has the wrong id, and so is no timer.
  int thread;
  bool is_certain;
  long sleeps; // how often the thread had slept when its last early nap ended
} early_naps;

static long count_sleeps(void) {
  struct rusage usage = {0};
  SYS(getrusage, RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

static bool is_timer(void) {
  return early_naps.thread && early_naps.thread == SYS(gettid, 0) &&
         (early_naps.is_certain || early_naps.sleeps == count_sleeps());
}

long call_napping(u64 ns, long number, long a, long b, long c, long d, long e, long f) {
  note_nap(ns);
  if (!ns || (is_single_threaded() && !net->has_forked))
    return call_cancellably(number, a, b, c, d, e, f);
  struct waiter *own = waiters_join((struct waiter){.kind = WAITER_NAPS, .is_early = is_timer(), .nap_ns = ns});
  early_naps.thread = own->is_early ? own->thread : 0;
  long result;
  pthread_cleanup_push(end_nap, own);
  result = call_cancellably(number, a, b, c, d, e, f);
  pthread_cleanup_pop(true);
  early_naps.is_certain = net->client.stage != CLIENT_NOT_STARTED;
  if (!early_naps.is_certain)
    early_naps.sleeps = count_sleeps();
  return result;
}

// While no thread waits on the open socket that the client talks to, any that naps may be the one that serves it.
static bool is_unattended(socket_set awaited) {
  const struct client *c = &net->client;
  socket_set talked_to = c->connection ?: c->target;
  if (awaited & (talked_to | c->session))
    return false;
  int end = own_end_of(talked_to);
  return end < 0 ? !fake_socket_is_closed(talked_to) : SYS(poll, (&(struct pollfd){end, POLLRDHUP}), 1, 0) == 0;
}

static bool may_be_work(const struct waiter *nap, bool unattended) {
  u32 pauses = net->proof.pauses;
  if (!nap->is_early)
    return unattended || (pauses < MAX_PAUSES && nap->nap_ns <= (pauses ? SHORT_NAP_NS : SECOND));
  if (unattended)
    return !pauses && nap->nap_ns <= SECOND;
  enum client_step last = net->client.connection ? STEP_HANG_UP : STEP_END;
  return !pauses && nap->nap_ns <= POLLING_NAP_NS && client_next_step() == last;
}

bool naps_hold_client(socket_set awaited, bool has_foreign_nap, u32 naps_ended, u64 waited_ns) {
  bool has_nap = false, holds = false, awaits_helper = false;
  EACH_WAITER(w) {
    awaits_helper |= w->kind != WAITER_NAPS && !w->sockets && !w->is_early;
    if (w->kind != WAITER_NAPS)
      continue;
    if (w->is_awaited && state_of_task(w->thread) != TASK_IS_GONE)
      return true;
    if (w->is_awaited)
      SHARED_STORE(w->thread, 0);
    has_nap = true;
  }
  if (net->client.stage == CLIENT_NOT_STARTED)
    return !net->client.target && waited_ns < BINDING_NS &&
           (has_nap || has_foreign_nap || SHARED_LOAD(net->proof.naps_ended) != naps_ended);
  bool unattended = (has_nap || has_foreign_nap) && is_unattended(awaited);
  EACH_WAITER(w) {
    if (w->kind == WAITER_NAPS && may_be_work(w, unattended))
      holds = w->is_awaited = true;
  }
  // A thread whose nap has ended since the survey is running, though neither the survey nor the list of waiters shows
  // it.
  if (SHARED_LOAD(net->proof.naps_ended) != naps_ended && ++net->proof.rounds_spoilt_by_naps < MAX_SPOILT_ROUNDS)
    return true;
  net->proof.pauses += holds;
  return holds || (has_foreign_nap && (unattended || awaits_helper));
}

// libc's sleep, usleep and nanosleep all come here.
static int network_clock_nanosleep(clockid_t clock, int flags, const struct timespec *time, struct timespec *left) {
  struct timespec start = {0};
  int error = errno;
  if (flags & TIMER_ABSTIME)
    clock_gettime(clock, &start);
  u64 end = time ? in_nanoseconds(*time) : 0, ns = end > in_nanoseconds(start) ? end - in_nanoseconds(start) : 0;
  int result = CALL_AND_NAP(ns, clock_nanosleep, clock, flags, time, left) < 0 ? errno : 0;
  errno = error;
  return result;
}

static long try_finding_child(const struct wait *w) {
  const int *a = w->argument;
  siginfo_t info = {0};
  if (CALL(waitid, a[0], a[1], &info, a[2] | WNOHANG | WNOWAIT, 0) < 0)
    return -1;
  return info.si_pid ? 0 : failing(EAGAIN);
}

// This returns when the real call will not have to wait, or the client has no more need of this thread.
static void serve_until_child_changes(int kind, int id, int flags) {
  int error = errno;
  if (has_subprocesses() && serves_subprocesses())
    wait_with_client(&(struct wait){try_finding_child, (int[]){kind, id, flags}, .blocks = !(flags & WNOHANG)});
  errno = error;
}

static int network_waitid(int kind, int id, siginfo_t *info, int flags) {
  serve_until_child_changes(kind, id, flags);
  return (int)CALL_AND_WAIT(waitid, kind, id, info, flags, 0);
}

// libc's wait, waitpid, system and pclose all come here.
static int network_wait4(int pid, int *status, int flags, void *usage) {
  int kind = pid > 0 ? P_PID : pid == -1 ? P_ALL : P_PGID;
  serve_until_child_changes(kind, pid ? __builtin_abs(pid) : (int)SYS(getpgid, 0), flags | WEXITED);
  return (int)CALL_AND_WAIT(wait4, pid, status, flags, usage);
}

static int network_sigsuspend(const void *mask) {
  if (serves_subprocesses() &&
      !would_block(block_with_client(&(struct wait){.blocks = true, .is_interruptible = true, .mask = mask})))
    return -1;
  return (int)(mask ? CALL_AND_WAIT(rt_sigsuspend, mask, SIGNAL_MASK_SIZE) : CALL_AND_WAIT(ppoll, 0));
}

static int network_pause(void) { return network_sigsuspend(0); }

static long try_finding_signal(const struct wait *w) {
  u64 pending = 0, wanted;
  __builtin_memcpy(&wanted, w->argument, sizeof wanted);
  SYS(rt_sigpending, &pending, sizeof pending);
  return pending & wanted ? 0 : failing(EAGAIN);
}

// libc's sigwait and sigwaitinfo come here too.
static int network_sigtimedwait(void *signals, siginfo_t *info, const struct timespec *timeout) {
  if (serves_subprocesses() && signals && (!timeout || in_nanoseconds(*timeout)))
    block_with_client(&(struct wait){try_finding_signal, signals, .blocks = true, .is_brief = timeout});
  int result = (int)CALL_AND_WAIT(rt_sigtimedwait, signals, info, timeout, SIGNAL_MASK_SIZE);
  // libc hides that its raise is a tgkill.
  if (result > 0 && info && info->si_code == SI_TKILL)
    info->si_code = SI_USER;
  return result;
}

const struct redirect sleep_redirects[] = {
    REDIRECT(clock_nanosleep),
    REDIRECT(waitid),
    REDIRECT(wait4),
    REDIRECT(sigsuspend),
    REDIRECT(pause),
    REDIRECT(sigtimedwait),
    {0},
};
