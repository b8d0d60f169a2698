// Draws: the random bytes and the time of day that a program asks for. A late snapshot would give all later inputs the
// same, so a start-up ends at its first draw. There are two exceptions, with which the snapshot expires:
//
// - The result of time() stays true for the rest of that second.
// - A server draws once for many clients, as a real one does, but not once for the whole campaign.
#include "child/rewind/files.h"
#include "child/rewind/process.h"
#include "child/rewind/start_up.h"

#include <sys/time.h>

// A server's snapshot lasts for a second, or for so many times its cost if that is longer.
#define LIFETIME_PER_COST 20

static NOT_REWOUND struct draws {
  bool by_server;
  u64 second, second_read_at; // of the start-up's first call of time, or 0
  u64 expires_at;
} *draws;

void draws_snapshot(void) { draws = reserve_not_rewound(sizeof *draws); }
void draws_forget(void) { *draws = (struct draws){0}; }

static u64 present_second(void) { return read_clock(CLOCK_REALTIME_COARSE) / SECOND; }

static bool tells_time_of_day(int clock) {
  return clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE || clock == CLOCK_REALTIME_ALARM ||
         clock == CLOCK_TAI;
}

bool is_draw(const struct call *c) {
  return c->number == SYS_getrandom || c->number == SYS_time || c->number == SYS_gettimeofday ||
         (c->number == SYS_clock_gettime && tells_time_of_day((int)c->arguments[0]));
}

bool draw_may_precede(bool is_of_second) {
  if (*block->socket.name)
    return draws->by_server = true;
  if (!is_of_second || block->late.slow_after_time >= MAX_SLOW_AFTER_TIME)
    return false;
  if (!draws->second)
    *draws = (struct draws){.second = present_second(), .second_read_at = now()};
  return true;
}

void draws_save(u64 cost) {
  // Such a start-up leaves too little of the second for its inputs.
  bool is_slow = draws->second && now() - draws->second_read_at > SECOND / 2;
  if (block->late.slow_after_time < MAX_SLOW_AFTER_TIME)
    block->late.slow_after_time = is_slow ? block->late.slow_after_time + 1 : 0;
  draws->expires_at = now() + (cost > SECOND / LIFETIME_PER_COST ? cost * LIFETIME_PER_COST : SECOND);
}

bool draws_have_expired(void) {
  return draws->by_server ? block->run.started_at > draws->expires_at
                          : draws->second && draws->second != present_second();
}

static bool names_random_source(const char *path) {
  return same_text(path, "/dev/urandom") || same_text(path, "/dev/random");
}

void draws_note(const struct call *c, long result) {
  bool opens = is_open_call(c) && result >= 0;
  // A libc that starts anew for each input draws a key for its own malloc.
  if (opens ? names_random_source((const char *)c->arguments[c->number == SYS_openat])
            : c->number == SYS_getrandom && !host.restarts_libc)
    note_unsteady(UNSTEADY_RANDOM);
}

// The vDSO tells the time without a system call, so these stand in for the trap. Its getrandom does make one in each
// new process.
void before_reading_clock(long number, int clock) {
  note_unsteady(UNSTEADY_CLOCK);
  struct call c = {number, {clock}};
  if (is_draw(&c))
    start_up_meets(&c);
}

REPLACE(time_t, time, (time_t *out)) {
  check_range("time", out, out ? sizeof *out : 0, ACCESS_WRITE);
  before_reading_clock(SYS_time, 0);
  return REAL(time)(out);
}

REPLACE(int, gettimeofday, (struct timeval * out, void *zone)) {
  check_range("gettimeofday", out, out ? sizeof *out : 0, ACCESS_WRITE);
  before_reading_clock(SYS_gettimeofday, 0);
  return REAL(gettimeofday)(out, zone);
}

REPLACE(int, timespec_get, (struct timespec * out, int base)) {
  check_range("timespec_get", out, sizeof *out, ACCESS_WRITE);
  before_reading_clock(SYS_gettimeofday, 0);
  return REAL(timespec_get)(out, base);
}
