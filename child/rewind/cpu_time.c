// The kernel adds up CPU time over all inputs of a child. The program is told only what its own run has used.
#include "child/rewind/process.h"

#include <sys/times.h>

#define TICK (SECOND / 100)
// An input is to have nearly all of an inherited RLIMIT_CPU, so a child ends once it has used this part of it.
#define PART_OF_LIMIT 16

struct spent {
  u64 user, system; // nanoseconds
};

static NOT_REWOUND struct cpu_time {
  // What earlier inputs have used, and their subprocesses.
  struct spent own, children;
  u64 limit; // seconds
} *cpu_time;

// Each input that begins at a late snapshot has used this already.
static struct spent spent_on_start_up;

static u64 minus(u64 a, u64 b) { return a > b ? a - b : 0; }
static u64 least(u64 a, u64 b) { return a < b ? a : b; }
static u64 sum_of(struct spent s) { return s.user + s.system; }
static u64 from_timeval(struct timeval t) { return t.tv_sec * SECOND + t.tv_usec * 1000ull; }
static struct timeval as_timeval(u64 ns) { return (struct timeval){(long)(ns / SECOND), (long)(ns % SECOND / 1000)}; }

static struct spent spent_beyond(const struct rusage *usage, struct spent earlier) {
  return (struct spent){minus(from_timeval(usage->ru_utime), earlier.user),
                        minus(from_timeval(usage->ru_stime), earlier.system)};
}

static struct spent measure_spent(int who, struct spent earlier) {
  struct rusage usage = {0};
  SYS(getrusage, who, &usage);
  return spent_beyond(&usage, earlier);
}

void cpu_time_snapshot(void) { cpu_time = reserve_not_rewound(sizeof *cpu_time); }

void cpu_time_adopt(void) {
  u64 limit[2] = {0};
  SYS(prlimit64, 0, RLIMIT_CPU, 0, limit);
  cpu_time->limit = limit[0];
}

void cpu_time_save(void) { spent_on_start_up = measure_spent(RUSAGE_SELF, cpu_time->own); }

bool cpu_time_undo(const struct rusage *usage) {
  cpu_time->own = spent_beyond(usage, spent_on_start_up);
  if (children_may_live())
    cpu_time->children = measure_spent(RUSAGE_CHILDREN, (struct spent){0});
  return sum_of(cpu_time->own) * PART_OF_LIMIT / SECOND < cpu_time->limit;
}

// A thread that has lived through earlier inputs is told the time of the whole run, which is exact if it is the only
// one. Asking for each thread's own after each input would slow down every program.
static void correct_usage(int who, struct rusage *usage) {
  struct spent told = spent_beyond(usage, who == RUSAGE_SELF       ? cpu_time->own
                                          : who == RUSAGE_CHILDREN ? cpu_time->children
                                                                   : (struct spent){0});
  if (who == RUSAGE_THREAD) {
    struct spent run = measure_spent(RUSAGE_SELF, cpu_time->own);
    told = (struct spent){least(told.user, run.user), least(told.system, run.system)};
  }
  usage->ru_utime = as_timeval(told.user);
  usage->ru_stime = as_timeval(told.system);
}

static void correct_times(struct tms *out) {
  struct spent own = measure_spent(RUSAGE_SELF, cpu_time->own);
  struct spent children = measure_spent(RUSAGE_CHILDREN, cpu_time->children);
  *out = (struct tms){(clock_t)(own.user / TICK), (clock_t)(own.system / TICK), (clock_t)(children.user / TICK),
                      (clock_t)(children.system / TICK)};
}

// A negative id has a pid's complement above its three lowest bits, which say what the clock counts.
static u64 corrected_clock(int clock, u64 real) {
  enum { OF_THREAD = 4, KIND_BITS = 3, OF_DEVICE = 3 };
  int pid = ~(clock >> 3);
  bool has_id = clock < 0 && (clock & KIND_BITS) != OF_DEVICE;
  if (clock == CLOCK_THREAD_CPUTIME_ID || (has_id && (clock & OF_THREAD)))
    return least(real, sum_of(measure_spent(RUSAGE_SELF, cpu_time->own)));
  if (clock == CLOCK_PROCESS_CPUTIME_ID || (has_id && (!pid || pid == SYS(getpid, 0))))
    return minus(real, sum_of(cpu_time->own));
  return real;
}

// The kernel's time is two numbers, whose type depends on the call.
#define CORRECT_CLOCK(type, clock, time)                                                                               \
  do {                                                                                                                 \
    u64 told = corrected_clock((int)(clock), ((type *)(time))[0] * SECOND + ((type *)(time))[1]);                      \
    ((type *)(time))[0] = (type)(told / SECOND);                                                                       \
    ((type *)(time))[1] = (type)(told % SECOND);                                                                       \
  } while (0)

long cpu_time_call(const struct call *c) {
  const long *a = c->arguments;
  long result = perform(c);
  if (call_failed(result))
    return result;
  if (c->number == SYS_getrusage)
    correct_usage((int)a[0], (struct rusage *)a[1]);
  else if (c->number == SYS_times && a[0])
    correct_times((struct tms *)a[0]);
  else if (c->number == SYS_clock_gettime)
    CORRECT_CLOCK(long, a[0], a[1]);
  else if (c->number != SYS_times)
    CORRECT_CLOCK(int64_t, a[0], a[1]);
  return result;
}
