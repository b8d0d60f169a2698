// Tells when the program is idle, and so ready for the client's next step. A thread that waits for a fake socket never
// sleeps: it polls. The program is idle once each of those has polled in vain, between two surveys that show all other
// threads asleep. One waiter at a time, in any process, is the prover: it makes that proof, and has the client act.
#include "child/network/network.h"

#include <pthread.h>
#include <signal.h>

// A thread with a fast timer that we do not know of runs between any two surveys. So many rounds in a row that find all
// asleep count instead.
#define MAX_UNSTEADY_ROUNDS 16
// A waiter may have been killed. /proc is asked about that after so many turns of waiting for it.
#define TURNS_OF_TRUST 64
#define BRIEF_NS (10 * MILLISECOND)
// Those by which a server's processes wake each other.
#define WAKING_SIGNALS                                                                                                 \
  (signal_bit(SIGCHLD) | signal_bit(SIGUSR1) | signal_bit(SIGUSR2) | signal_bit(SIGHUP) | signal_bit(SIGALRM) |        \
   signal_bit(SIGTERM) | signal_bit(SIGIO))

struct waiter *waiters_join(struct waiter entry) {
  entry.thread = (int)SYS(gettid, 0);
  entry.is_in_main = is_main_process();
  entry.is_early |= net->client.stage == CLIENT_NOT_STARTED;
  entry.round = SHARED_LOAD(net->proof.round) - 1;
  // A signal's handler may have jumped out of this thread's last wait, or may be running inside it.
  EACH_WAITER(w) { __sync_bool_compare_and_swap(&w->thread, entry.thread, 0); }
  for (u32 i = 0; i < MAX_WAITERS; i++) {
    struct waiter *w = &net->waiters[i];
    // The count goes first, since it says how much the next input has to clear.
    __atomic_fetch_max(&net->waiter_count, i + 1, __ATOMIC_SEQ_CST);
    if (!SHARED_LOAD(w->thread) && __sync_bool_compare_and_swap(&w->thread, 0, entry.thread)) {
      *w = entry;
      return w;
    }
  }
  fail("has more than 256 threads that wait for sockets or sleep: configure it with fewer");
}

void waiters_leave(struct waiter *own) {
  if (own->kind == WAITER_POLLS || own->is_awaited)
    SHARED_COUNT(net->proof.activity);
  if (own->kind != WAITER_NAPS || own->is_awaited)
    SHARED_COUNT(net->proof.departures);
  if (own->kind == WAITER_NAPS)
    SHARED_COUNT(net->proof.naps_ended);
  __sync_bool_compare_and_swap(&own->thread, (int)SYS(gettid, 0), 0);
}

// One thread's stay in a wait.
struct stay {
  const struct wait *wait;
  struct waiter entry, *own;
  u64 since, program_mask;
  u32 turns, verdicts, steps;
  bool holds_signals;
  // Only another process can take the client's step, so proofs are left to it until this turn.
  u32 next_proof;
};

static bool become_prover(const struct stay *stay) {
  int prover = SHARED_LOAD(net->proof.prover), thread = stay->entry.thread;
  bool is_free = !prover || prover == thread ||
                 (stay->turns % TURNS_OF_TRUST == TURNS_OF_TRUST - 1 && state_of_task(prover) == TASK_IS_GONE);
  return is_free && stay->turns >= stay->next_proof && __sync_bool_compare_and_swap(&net->proof.prover, prover, thread);
}

static void await_polls_of_others(u32 round) {
  EACH_WAITER(w) {
    int thread = w->thread;
    for (u32 turns = 1; SHARED_LOAD(w->thread) == thread && w->kind != WAITER_NAPS && SHARED_LOAD(w->round) != round;
         turns++) {
      enum task_state state = turns % TURNS_OF_TRUST ? TASK_RUNS : state_of_task(thread);
      if (state == TASK_IS_GONE)
        __sync_bool_compare_and_swap(&w->thread, thread, 0);
      if (state != TASK_RUNS)
        break;
      SYS(sched_yield, 0);
    }
  }
}

// A parked thread cannot poll for us, so work may be waiting for it. Before the client leaves, each has to have made
// further looks of its own, with nothing else happening meanwhile.
static bool parked_have_looked_since(u64 quiet) {
  EACH_WAITER(w) {
    if (w->kind == WAITER_IS_PARKED && w->quiet != quiet)
      return false;
  }
  return true;
}

// What the prover has seen earlier in its round.
struct round {
  u32 departures, activity, naps_ended;
  struct survey before;
};

// The second half of the proof.
static bool is_still_asleep(struct round *r) {
  struct proof *p = &net->proof;
  await_polls_of_others(p->round);
  r->naps_ended = SHARED_LOAD(p->naps_ended);
  struct survey after = survey_tasks();
  if (after.is_busy || SHARED_LOAD(p->departures) != r->departures) {
    p->unsteady_rounds *= !after.is_busy;
    return false;
  }
  p->quiet = after.signature + SHARED_LOAD(p->activity);
  bool is_leaving = client_next_step() >= STEP_HANG_UP;
  if ((r->before.signature + r->activity == p->quiet && (!is_leaving || parked_have_looked_since(p->quiet))) ||
      ++p->unsteady_rounds >= MAX_UNSTEADY_ROUNDS)
    return true;
  SHARED_COUNT(p->verdicts);
  return false;
}

// False if the program is idle, and has something to do before the client can go on.
static bool offer_step(struct stay *stay, const struct round *r) {
  socket_set awaited = 0;
  bool main_waits = false;
  EACH_WAITER(w) {
    awaited |= w->sockets;
    main_waits |= w->is_in_main && w->kind != WAITER_NAPS;
  }
  // A writer may be asleep only because the connection is full.
  if (replies_collect() || naps_hold_client(awaited, r->before.has_foreign_nap, r->naps_ended, now() - stay->since) ||
      SHARED_LOAD(net->proof.departures) != r->departures)
    return true;
  enum client_step step = client_next_step();
  bool is_for_main = step == STEP_END && main_waits && !stay->entry.is_in_main;
  if (!is_for_main && client_step(awaited))
    return true;
  stay->next_proof = stay->turns + TURNS_OF_TRUST;
  return step != STEP_WAIT || !stay->wait->sockets;
}

static long attempt_of(const struct wait *w) { return w->attempt ? w->attempt(w) : failing(EAGAIN); }
static bool is_to_time_out(const struct wait *w) { return w->may_time_out && client_next_step() == STEP_END; }

// Polls once, and as the prover goes through one round. False if the stay is over.
static bool take_turn(struct stay *stay, long *result) {
  struct proof *p = &net->proof;
  bool is_prover = become_prover(stay);
  struct round r = {SHARED_LOAD(p->departures), SHARED_LOAD(p->activity)};
  if (is_prover && (r.before = survey_tasks()).is_busy)
    p->unsteady_rounds = 0;
  bool proves = is_prover && !r.before.is_busy;
  u32 round = proves ? SHARED_COUNT(p->round) : SHARED_LOAD(p->round);
  *result = attempt_of(stay->wait);
  int error = errno;
  bool is_released = stay->entry.kind == WAITER_IS_PARKED &&
                     (SHARED_LOAD(p->verdicts) != stay->verdicts || SHARED_LOAD(net->client.steps) != stay->steps);
  bool stays = would_block(*result) && !is_released && !is_to_time_out(stay->wait);
  if (stays) {
    SHARED_STORE(stay->own->round, round);
    if (proves && is_still_asleep(&r))
      stays = offer_step(stay, &r);
  }
  if (is_prover)
    __sync_bool_compare_and_swap(&p->prover, stay->entry.thread, 0);
  errno = error;
  return stays;
}

static long take_turns(struct stay *stay) {
  const struct wait *w = stay->wait;
  long result;
  for (; take_turn(stay, &result); stay->turns++) {
    // By hand, nothing else would end a subprocess that polls.
    if (SHARED_LOAD(net->client.stage) == CLIENT_GONE && !stay->entry.is_in_main)
      SYS(exit_group, 0);
    const void *mask = w->mask ?: &stay->program_mask;
    if (stay->holds_signals && CALL(ppoll, 0, 0, &(struct timespec){0}, mask, SIGNAL_MASK_SIZE) < 0)
      return -1;
    if (w->is_brief && now() - stay->since > BRIEF_NS)
      return failing(EAGAIN);
    pthread_testcancel();
    SYS(sched_yield, 0);
    if (SHARED_LOAD(stay->own->thread) != stay->entry.thread)
      stay->own = waiters_join(stay->entry);
  }
  return result;
}

static void end_stay(void *argument) {
  const struct stay *stay = argument;
  int error = errno;
  waiters_leave(stay->own);
  if (stay->holds_signals)
    CALL(rt_sigprocmask, SIG_SETMASK, &stay->program_mask, 0, SIGNAL_MASK_SIZE);
  errno = error;
}

static long wait_among_others(const struct wait *w, struct waiter entry) {
  struct stay stay = {w, .since = now(), .verdicts = net->proof.verdicts, .steps = net->client.steps};
  // A handler that ran between two polls would not end the wait, as the program expects it to.
  stay.holds_signals =
      w->is_interruptible && net->has_forked &&
      CALL(rt_sigprocmask, SIG_BLOCK, &(u64){WAKING_SIGNALS}, &stay.program_mask, SIGNAL_MASK_SIZE) == 0;
  stay.own = waiters_join(entry);
  stay.entry = *stay.own;
  long result;
  pthread_cleanup_push(end_stay, &stay);
  result = take_turns(&stay);
  pthread_cleanup_pop(true);
  return result;
}

// A thread that is alone needs no proof.
static bool is_alone(void) { return !has_subprocesses() && is_single_threaded(); }

long block_with_client(const struct wait *w) {
  long result = attempt_of(w);
  if (would_block(result) && !is_alone())
    return wait_among_others(w, (struct waiter){.kind = WAITER_POLLS, .sockets = w->sockets});
  while (would_block(result)) {
    if (is_to_time_out(w) || !client_step(w->sockets))
      return failing(EAGAIN);
    result = attempt_of(w);
  }
  return result;
}

void park_with_client(socket_set sockets) {
  static THREAD_LOCAL u64 quiet_when_released;
  int error = errno;
  if (is_alone()) {
    client_step(sockets);
  } else {
    wait_among_others(&(struct wait){.sockets = sockets, .is_brief = true},
                      (struct waiter){.kind = WAITER_IS_PARKED, .sockets = sockets, .quiet = quiet_when_released});
    quiet_when_released = net->proof.quiet;
  }
  errno = error;
}
