// The late snapshot, which lies at the end of the start-up: all that the program does before it touches its input.
#pragma once

#include "child/rewind/calls.h"

// start_up.c
void start_up_snapshot(void);
// False if so many children in a row have had to give up that this one should not try.
bool start_up_adopt(void);
void start_up_begin(void);
// Called before each system call. Returns true if the late snapshot lies here: the lock on calls is then free.
bool start_up_ends_at(const struct call *c);
// The same for a call that the program makes without the trap.
void start_up_meets(const struct call *c);
// Saves its coverage, for each later input to begin with.
void start_up_save(void);
bool start_up_has_printed(void);
// The input is over. It takes why the child gives up, or 0.
void start_up_end(u32 reason);
// False if the next input would not start up as the snapshot has it.
bool start_up_stands(void);
// Waits for the next input. If the late snapshot has expired by then, this child leaves the input to the next, and
// exits.
void start_up_await_input(void);

// draws.c: random bytes and the time of day.
void draws_snapshot(void);
void draws_forget(void);
bool is_draw(const struct call *c);
// Whether the start-up may go on past a draw, which may be that of a whole second. If so, its snapshot will expire.
bool draw_may_precede(bool is_of_second);
// Takes how many nanoseconds the start-up and its snapshot have cost.
void draws_save(u64 cost);
bool draws_have_expired(void);
// Takes each call that has been made, for the parent to learn whether the program draws random bytes.
void draws_note(const struct call *c, long result);
// Takes the system call that libc is about to make or to imitate.
void before_reading_clock(long number, int clock);

// start_up_calls.c: which calls a start-up may make, and the files that it has seen.
void seen_files_snapshot(void);
void seen_files_forget(void);
bool may_precede_snapshot(const struct call *c);
void seen_files_note_change(const struct call *c);
// An input has changed one of them.
bool seen_files_are_stale(void);
