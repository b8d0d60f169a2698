// After a late snapshot, monotonic clocks go on from where the start-up has left them. Otherwise each
// input would find the program's timers run out. The time of day stays true.
#include "child/rewind/process.h"
#include "child/rewind/start_up.h"

#include <linux/futex.h>
#include <time.h>

// An absolute time beyond this is on the real-time clock, and not on a monotonic one.
#define LONGEST_UPTIME 1000000000l

struct readings {
  u64 fine, coarse;
};
static struct readings at_snapshot, lag;

static struct timespec as_time(u64 ns) { return (struct timespec){(long)(ns / SECOND), (long)(ns % SECOND)}; }

REPLACE(int, clock_gettime, (clockid_t clock, struct timespec *time)) {
  check_range("clock_gettime", time, time ? sizeof *time : 0, ACCESS_WRITE);
  before_reading_clock(SYS_clock_gettime, clock);
  int result = REAL(clock_gettime)(clock, time);
  bool is_coarse = clock == CLOCK_MONOTONIC_COARSE;
  if (result == 0 && time && lag.fine && trap_is_armed() &&
      (is_coarse || clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_RAW || clock == CLOCK_BOOTTIME))
    *time = as_time(in_nanoseconds(*time) - (is_coarse ? lag.coarse : lag.fine));
  return result;
}

u64 read_clock(clockid_t clock) {
  struct timespec time = {0};
  // Under an emulator libc would make a system call, and trap.
  host.follows_spawns ? REAL(clock_gettime)(clock, &time) : SYS(clock_gettime, clock, &time);
  return in_nanoseconds(time);
}

u64 now(void) { return read_clock(CLOCK_MONOTONIC); }

void clocks_snapshot(void) { at_snapshot = (struct readings){now(), read_clock(CLOCK_MONOTONIC_COARSE)}; }

void clocks_resume(void) {
  lag = (struct readings){now() - at_snapshot.fine, read_clock(CLOCK_MONOTONIC_COARSE) - at_snapshot.coarse};
}

// Which of a call's arguments points at an absolute time, or 0.
static int deadline_among(const struct call *c) {
  const long *a = c->arguments;
  if (c->number == SYS_futex)
    return (a[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET ? 3 : 0;
  bool takes_flags =
      c->number == SYS_clock_nanosleep || c->number == SYS_timerfd_settime || c->number == SYS_timer_settime;
  return takes_flags && (a[1] & TIMER_ABSTIME) ? 2 : 0;
}

long perform_in_true_time(const struct call *c) {
  int place = lag.fine ? deadline_among(c) : 0;
  if (LIKELY(!place) || !c->arguments[place] || !readable(c->arguments[place]))
    return perform(c);
  // A timer's deadline comes after its interval.
  uptr count = c->number == SYS_futex || c->number == SYS_clock_nanosleep ? 1 : 2;
  struct timespec times[2] = {0}, *deadline = &times[count - 1];
  copy_bytes(times, (const void *)c->arguments[place], count * sizeof *times);
  if (deadline->tv_sec > 0 && deadline->tv_sec < LONGEST_UPTIME && (uptr)deadline->tv_nsec < SECOND)
    *deadline = as_time(in_nanoseconds(*deadline) + lag.fine);
  struct call own = *c;
  own.arguments[place] = (long)times;
  return perform(&own);
}
