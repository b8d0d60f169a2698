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
// Saves its coverage, for each later input to begin with.
void start_up_save(void);
bool start_up_has_printed(void);
// The input is over. It takes why the child gives up, or 0.
void start_up_end(u32 reason);
// False if the next input would not start up as the snapshot has it.
bool start_up_stands(void);

// start_up_calls.c: which calls a start-up may make, and the files that it has seen.
void seen_files_snapshot(void);
void seen_files_forget(void);
bool may_precede_snapshot(const struct call *c);
void seen_files_note_change(const struct call *c);
// An input has changed one of them.
bool seen_files_are_stale(void);
