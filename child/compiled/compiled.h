// What only a program with source has: redzones around frames and globals, frame pointers, and a native trap.
#pragma once

#include "child/heap/heap.h"

// A number that changes with each input, in a harness's loop too.
INLINE u64 this_input(void) { return block->run.started_at + block->run.answered; }

// allocator.c
EXPORT uptr __sanitizer_get_heap_size(void);

// fake_frames.c
// Frees this thread's frames whose functions stood in that part of a stack.
void fake_frames_abandon(struct range dead);
// Frames are about to be left for a place that we cannot tell. The next call that takes one frees those that are dead.
void fake_frames_mark_stale(void);

// globals.c
// The variable that holds an address or has it in its redzone, or an empty range.
struct range global_around(uptr address);

// questions.c
// Copies the value of an option that is no number, or else nothing.
void ask_for_option(const char *name, u8 *out, uptr room);

// strays.c
// False in a variant that checks nothing, or if the user has turned these checks off.
extern bool checks_bounds;

// unwind.c
// Promises that the frames from this one outwards will not change, so trace_digest need not walk them. 0 ends that.
void trace_pin(uptr frame);
