// Joins LLVM's libFuzzer, which runs in the program's own process, to our runtime. The link renames some of its
// symbols, so that we can wrap its functions, or give it ours.
#pragma once

#include "child/heap/heap.h"
#include "child/server/server.h"

// What libFuzzer calls in the place of a function, and its own definition of one.
#define FOR_LIBFUZZER(name) __sanshift_instead_##name
#define OF_LIBFUZZER(name) __sanshift_libfuzzers_##name

typedef int target(const u8 *data, uptr size);

// abandon.c
// Returns false if the input has met a known crash.
bool run_or_abandon(target *test, const u8 *data, uptr size, int *result);

// allocations.c
// From now on libFuzzer's hooks are called for every block, as -trace_malloc needs.
void allocations_trace(void);
// The difference between two counts is what the program has kept.
uptr allocations_count(void);
void allocations_tell_growth(void);

// features.c
void __sanitizer_cov_8bit_counters_init(uptr begin, uptr end);
// The hash of the edges that the input has taken, and their number.
u64 features_pattern(void);
uptr features_count_edges(void);
void features_clear(void);
void features_start_hiding(void);
// Follows an input. Returns false if libFuzzer would learn nothing from its counters or its depth.
bool features_hide_common(uptr stack_depth);

// guidance.c
void guidance_start(void);
void guidance_profile_values(void);
void guidance_begin_input(void);

// questions.c
// Set while an oracle or a sparse run has the input.
extern volatile bool waits_for_judge;
// Ends the process if an oracle has a finding.
void ask_oracles(void);

// sparse_run.c
// Ends the process if the input's strays are a bug.
void judge_strays(const u8 *data, uptr size);
// What the process does that has been started for that.
_Noreturn void sparse_run(int *argc, char ***argv, target *test);
