// Replacements of libc's functions: checks of the memory that they touch, signals and threads.
#pragma once

#include "child/heap/heap.h"
#include "child/libc/hooks.h"

#include <stdarg.h>
#include <wchar.h>

// threads.c
// Set in a process that the program has forked.
extern bool in_forked_child;
// These count the first thread and those of pthread_create, for as long as they run the program's code.
extern u32 threads_running;
extern THREAD_LOCAL bool thread_is_running;
void threads_start(void);

// signals.c
extern bool program_has_handlers;
// Under an emulator, some of the program's functions reach ours by a trap, whose handler therefore has to stay.
extern bool traps_functions;
// That of a static guest, whose forks call none of our handlers. Otherwise 0.
extern long static_pid;
void signals_start(void);
// Makes deadly signals record a finding even in a run that explains nothing else, since a race may never show again.
void signals_watch_for_races(void);
uptr signal_stack_start(void);
void signal_stack_stop(uptr stack);

// libc.c
void libc_start(void);

// The length of a string of `unit`-byte characters, up to a limit. Checks nothing.
uptr text_length(const void *text, uptr unit, uptr limit);
#define NO_LIMIT (~0ul >> 4)

// The bytes that reading a string touches: the terminator too, if it is within the limit.
INLINE uptr text_bytes(const void *text, uptr unit, uptr limit) {
  return smaller(text_length(text, unit, limit) + 1, limit) * unit;
}

// How much a call wrote is often known only afterwards, when an in-band store
// has lost its poison. So that store looks first, at up to `limit` bytes.
struct output {
  uptr begin, first_bad;
};
struct output watch_output(const void *begin, uptr limit);
void check_output(const char *function, struct output output, uptr written) NAMED_AS_ASANS(check_output);

// Takes the parentheses off a list.
#define UNPACK(...) __VA_ARGS__
