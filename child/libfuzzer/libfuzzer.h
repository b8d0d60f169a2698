// Joins LLVM's libFuzzer, which runs in the program's own process, to our runtime. The link renames some of its
// symbols, so that we can wrap its functions, or give it ours.
#pragma once

#include "child/heap/heap.h"
#include "child/server/server.h"

// What libFuzzer calls in the place of a function, and its own definition of one.
#define FOR_LIBFUZZER(name) __sanshift_instead_##name
#define OF_LIBFUZZER(name) __sanshift_libfuzzers_##name

// allocations.c
// From now on libFuzzer's hooks are called for every block, as -trace_malloc needs.
void allocations_trace(void);
// The difference between two counts is what the program has kept.
uptr allocations_count(void);
void allocations_tell_growth(void);

// guidance.c
void guidance_start(void);
void guidance_profile_values(void);
// The hash of the edges that the input has taken.
u64 guidance_pattern(void);

// questions.c
extern volatile bool oracles_are_running;
// Ends the process if an oracle has a finding.
void ask_oracles(void);
