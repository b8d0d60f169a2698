// The child's other threads. Those that an input has started end with it. Those of the snapshot are
// kept, with their ids: between inputs they are parked on stacks of ours, while their memory is restored.
#include "child/rewind/process.h"

#include <linux/futex.h>

#define MAX_OTHERS 1024
#define OWN_STACK_SIZE KIB(64)
// A thread that holds one of the runtime's locks for longer is not waited for.
#define LOCK_PATIENCE 200000000ul // nanoseconds
#define BLOCKING_PATIENCE 10000000ul

// A thread is THREAD_OUT while it runs the program. Only one of the snapshot is ever parked, or invited to go on.
enum { THREAD_OUT, THREAD_PARKED, THREAD_INVITED };

static NOT_REWOUND struct threads {
  uptr count, kept_count; // of slots, some of which may be free
  uptr waiting;           // threads that are in a call which may wait
  uptr holder;            // of the lock on all that a call changes
  enum { ORDER_NONE, ORDER_FREEZE, ORDER_END } order;
  int leader, exit_code;
  const struct robust_list_head *leaders_locks;
  struct other {
    int id; // or 0
    u32 state;
    bool kept, exiting;
    int *cleared_at_exit;
    uptr storage;
    void *program[RESUME_POINT_WORDS];
  } others[MAX_OTHERS];
  u8 stacks[MAX_OTHERS + 1][OWN_STACK_SIZE] __attribute__((aligned(PAGE)));
} *threads;

static THREAD_LOCAL bool was_frozen;

#define EACH_OTHER(o)                                                                                                  \
  for (struct other *o = threads->others; o < threads->others + threads->count; o++)                                   \
    if (o->id > 0)

static const struct robust_list_head *robust_locks_of(int thread) {
  const struct robust_list_head *head = 0;
  SYS(get_robust_list, thread, &head, &(uptr){0});
  return head;
}

void threads_snapshot(void) { threads = reserve_not_rewound(sizeof *threads); }

void threads_adopt(void) {
  threads->leader = (int)SYS(getpid, 0);
  threads->leaders_locks = robust_locks_of(0);
}

bool threads_exist(void) { return threads->count; }
bool thread_is_leader(void) { return !threads->count || SYS(gettid, 0) == threads->leader; }

bool thread_outlives_input(int id) {
  id = id ? id : (int)SYS(gettid, 0);
  EACH_OTHER(o) {
    if (o->id == id)
      return o->kept;
  }
  return id == threads->leader;
}

static struct range stack_of(uptr slot) {
  return (struct range){(uptr)threads->stacks[slot], (uptr)threads->stacks[slot + 1]};
}
struct range spawn_stack(void) { return stack_of(MAX_OTHERS); }

static void take_lock(void) {
  for (uptr none = 0; !__atomic_compare_exchange_n(&threads->holder, &none, thread_pointer(), false, __ATOMIC_ACQUIRE,
                                                   __ATOMIC_RELAXED);
       none = 0)
    SYS(sched_yield, 0);
}

static void drop_lock(void) { __atomic_store_n(&threads->holder, 0, __ATOMIC_RELEASE); }
static bool has_lock(void) { return __atomic_load_n(&threads->holder, __ATOMIC_RELAXED) == thread_pointer(); }

// A signal's handler may have interrupted the holder.
bool calls_lock(void) {
  if (LIKELY(!threads->count) || has_lock())
    return false;
  take_lock();
  return true;
}

void calls_unlock(bool taken) {
  if (taken && has_lock())
    drop_lock();
}

long perform_waiting(const struct call *c) {
  if (LIKELY(!threads->count))
    return perform_in_true_time(c);
  long result;
  threads->waiting++;
  drop_lock();
  do {
    was_frozen = false;
    result = perform_in_true_time(c);
  } while (result == -EINTR && was_frozen);
  take_lock();
  threads->waiting--;
  return result;
}

void threads_await_blocking(void) {
  for (u64 deadline = now() + BLOCKING_PATIENCE; now() < deadline;) {
    uptr live = 0;
    EACH_OTHER(o) { live += !o->exiting; }
    if (threads->waiting >= live)
      return;
    drop_lock();
    SYS(sched_yield, 0);
    take_lock();
  }
}

static bool is_gone(const struct other *o) { return SYS(tgkill, threads->leader, o->id, 0) == -ESRCH; }

static struct other *free_slot(void) {
  if (threads->count < MAX_OTHERS)
    return &threads->others[threads->count++];
  for (struct other *o = threads->others + threads->kept_count; o < threads->others + MAX_OTHERS; o++)
    if (o->id <= 0 || (o->exiting && is_gone(o)))
      return o;
  return 0;
}

_Noreturn static void begin_thread(const ucontext_t *context) {
  trap_arm_thread();
  context_resume(context);
}

static bool threads_obey(void);

static void on_order(int signal) {
  if (!threads_obey())
    die_of(signal);
}

long thread_start(const struct call *c, const ucontext_t *context) {
  // The new thread must find the lock held until it is on the list.
  bool is_first = !threads->count;
  if (is_first) {
    take_lock();
    install_handler(ORDER_SIGNAL, on_order, SA_NODEFER, 0);
  }
  struct other *o = free_slot();
  long id = CANNOT_UNDO(GIVE_UP_THREADS);
  if (o) {
    struct clone_call asked = clone_call_of(c->arguments);
    ucontext_t *copy = context_for_child(context, stack_of(o - threads->others).end, asked.stack);
    copy->uc_stack = (stack_t){.ss_flags = SS_DISABLE};
    id = clone_onto(asked, begin_thread, copy);
    *o = (struct other){(int)id, .cleared_at_exit = asked.child_id, .storage = asked.storage};
  }
  calls_unlock(is_first);
  return id;
}

static struct other *own_slot(void) {
  long id = SYS(gettid, 0);
  EACH_OTHER(o) {
    if (o->id == id && !o->exiting)
      return o;
  }
  return 0;
}

static bool change_state(struct other *o, u32 from, u32 to) {
  return __atomic_compare_exchange_n(&o->state, &from, to, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

_Noreturn static void park(struct other *o) {
  __atomic_store_n(&o->state, THREAD_PARKED, __ATOMIC_RELEASE);
  do {
    SYS(futex, &o->state, FUTEX_WAIT_PRIVATE, THREAD_PARKED, 0);
    // The last order may have come after the thread had parked.
    if (__atomic_load_n(&o->state, __ATOMIC_ACQUIRE) == THREAD_INVITED)
      SYS(rt_sigtimedwait, &(u64){signal_bit(ORDER_SIGNAL)}, 0, &(struct timespec){0}, 8);
  } while (!change_state(o, THREAD_INVITED, THREAD_OUT));
  resume_point_jump(o->program);
}

_Noreturn static void on_own_stack(struct other *o, void (*function)(struct other *)) {
  call_on_stack((uptr)o, function, (void *)stack_of(o - threads->others).end);
}

// Does what the kernel would, for whoever joins the thread.
_Noreturn static void fake_exit(struct other *o) {
  __atomic_store_n(o->cleared_at_exit, 0, __ATOMIC_RELEASE);
  drop_lock();
  SYS(futex, o->cleared_at_exit, FUTEX_WAKE, 1);
  park(o);
}

static bool holds_robust_lock(void) {
  const struct robust_list_head *head = robust_locks_of(0);
  return head && head->list.next != &head->list;
}

static bool is_restored(uptr address) {
  const struct mapping *m = mapping_at_snapshot((struct range){address, address + 1});
  return m && !m->shared && readable(round_down(address, sizeof address));
}

// The list is a ring through the mutexes themselves, and the lowest bit of a link is a flag.
static bool lists_shared_lock(const struct robust_list_head *head) {
  if (!head)
    return false;
  uptr at = (uptr)head->list.next;
  for (uptr count = 0; at != (uptr)&head->list; at = *(const uptr *)round_down(at, 2))
    if (++count > ROBUST_LIST_LIMIT || !is_restored(at))
      return true;
  return head->list_op_pending && !is_restored((uptr)head->list_op_pending);
}

bool threads_hold_shared_lock(void) {
  EACH_OTHER(o) {
    if (lists_shared_lock(robust_locks_of(o->id)))
      return true;
  }
  return lists_shared_lock(threads->leaders_locks);
}

long thread_exit(int code) {
  struct other *o = own_slot();
  if (!o || (o->kept && holds_robust_lock()))
    return CANNOT_UNDO(GIVE_UP_THREADS);
  if (o->kept) {
    block_all_signals();
    on_own_stack(o, fake_exit);
  }
  o->exiting = true;
  drop_lock();
  for (;;)
    SYS(exit, code);
}

bool threads_keep_storage_in(struct range r) {
  EACH_OTHER(o) {
    if (o->kept && holds(r, o->storage))
      return true;
  }
  return false;
}

static u32 *const runtime_locks[] = {&report_lock, &traces_lock, &heap_lock, &store_lock};

static void drop_runtime_locks(uptr count) {
  while (count)
    unlock(runtime_locks[--count]);
}

// No thread may stop halfway through a change of the heap.
static bool take_runtime_locks(void) {
  u64 deadline = 0;
  for (uptr i = 0; i < COUNT_OF(runtime_locks); i++) {
    for (; __atomic_exchange_n(runtime_locks[i], 1, __ATOMIC_ACQUIRE); SYS(sched_yield, 0)) {
      if (now() > (deadline = deadline ? deadline : now() + LOCK_PATIENCE)) {
        drop_runtime_locks(i);
        return false;
      }
    }
  }
  return true;
}

// The first thread does the work of either order, once all others are out of the way.
static void await_others(void) {
  EACH_OTHER(o) {
    while (__atomic_load_n(&o->state, __ATOMIC_ACQUIRE) != THREAD_PARKED && !is_gone(o))
      SYS(sched_yield, 0);
    if (!(o->kept = o->state == THREAD_PARKED))
      o->id = 0;
  }
  drop_runtime_locks(COUNT_OF(runtime_locks));
  threads->order = ORDER_NONE;
  threads->waiting = 0;
  drop_lock();
}

// It returns for each input.
__attribute__((noinline)) static void freeze_other(struct other *o) {
  u64 mask = block_all_signals();
  struct float_control control;
  float_control_save(&control);
  if (!resume_point_save(o->program))
    on_own_stack(o, park);
  float_control_restore(&control);
  SYS(rt_sigprocmask, SIG_SETMASK, &mask, 0, 8);
}

static bool threads_obey(void) {
  u32 order = __atomic_load_n(&threads->order, __ATOMIC_ACQUIRE);
  if (order == ORDER_NONE)
    return false;
  struct other *o = own_slot();
  was_frozen = true;
  if (thread_is_leader()) {
    await_others();
    threads->count = threads->kept_count = order == ORDER_END ? threads->kept_count : threads->count;
    order == ORDER_END ? rewind_at_exit(threads->exit_code) : rewind_from_here_again();
  } else if (o && order == ORDER_FREEZE) {
    freeze_other(o);
  } else if (o && o->kept) {
    block_all_signals();
    on_own_stack(o, park);
  } else if (o) {
    SYS(exit, 0);
  }
  return true;
}

static bool give_order(u32 order) {
  if (!take_runtime_locks())
    return false;
  __atomic_store_n(&threads->order, order, __ATOMIC_RELEASE);
  long own = SYS(gettid, 0);
  // The first thread comes last, since it may change the list as soon as it gets the signal.
  EACH_OTHER(o) {
    if (o->id != own && !o->exiting && !change_state(o, THREAD_INVITED, THREAD_PARKED) && o->state == THREAD_OUT)
      SYS(tgkill, threads->leader, o->id, ORDER_SIGNAL);
  }
  if (own != threads->leader)
    SYS(tgkill, threads->leader, threads->leader, ORDER_SIGNAL);
  return threads_obey();
}

bool threads_freeze(void) { return give_order(ORDER_FREEZE); }

void threads_end(int code) {
  threads->exit_code = code;
  block->run.threaded = true;
  give_order(ORDER_END);
}

void threads_invite(void) {
  // None may give an order before all are invited.
  bool taken = calls_lock();
  EACH_OTHER(o) {
    if (o->kept && change_state(o, THREAD_PARKED, THREAD_INVITED))
      SYS(futex, &o->state, FUTEX_WAKE_PRIVATE, 1);
  }
  calls_unlock(taken);
}
