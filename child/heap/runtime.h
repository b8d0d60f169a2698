// What the files of the runtime offer one another.
#pragma once

#include "child/base/runtime_hooks.h"
#include "child/heap/store.h"

// Only the variant that serves the profiler's samples counts.
#ifdef COUNTING
#define COUNT(counter) (block->run.counter++)
#else
#define COUNT(counter) ((void)0)
#endif

#define STACK_POINTER() ((uptr)__builtin_frame_address(0))

// start.c
extern bool runtime_started;
// Safe before libc is ready, and any number of times.
void runtime_start(void);
// For a late snapshot.
void runtime_snapshot_again(void);

// Locks cost nothing until the program starts a thread.
INLINE void lock(u32 *word) {
  if (UNLIKELY(!is_single_threaded()))
    while (__atomic_exchange_n(word, 1, __ATOMIC_ACQUIRE))
      SYS(sched_yield, 0);
}
INLINE void unlock(u32 *word) { __atomic_store_n(word, 0, __ATOMIC_RELEASE); }

// These are held across the program's forks.
extern u32 heap_lock, store_lock, traces_lock;

// stacks.c
extern THREAD_LOCAL struct range thread_stack;
extern struct range window_stack;
void stacks_start(void);
void remember_fibre(uptr begin, uptr size);
// The stack that holds the address, or an empty range.
struct range stack_around(uptr address);

// threads.c
extern THREAD_LOCAL u32 thread_number;
// Set in a process that the program has forked.
extern bool in_forked_child;
// The first, and those of pthread_create, for as long as they run the program's code.
extern u32 threads_running;
extern THREAD_LOCAL bool thread_is_running;
void threads_start(void);

// signals.c
extern bool program_has_handlers, program_handles_faults;
// Under an emulator, some of the program's functions reach ours by the trap, whose handler therefore has to stay.
extern bool traps_functions;
void signals_start(void);
// Has deadly signals make a report, also in a run that explains nothing else.
void signals_watch_for_races(void);
uptr signal_stack_start(void);
void signal_stack_stop(uptr stack);

// traces.c: call stacks of allocations, kept only while findings are explained.
#define MAX_TRACE_IDS (HIDDEN_FROM_EMULATOR / sizeof(uptr))
#define SAVED_DEPTH 30
void traces_start(void);
void traces_snapshot(void);
u32 trace_save(void);
void trace_load(u32 id, struct trace *out);

// unwind.c, or the emulator's shadow call stack: a quick walk for an allocation,
// and an exact one for a finding. The registers are those of a signal, or 0.
uptr trace_walk(uptr *pcs, uptr room);
void trace_unwind(struct trace *out, uptr pc, uptr sp);
// Stands for the frames that a walk would find, or is 0 if it cannot.
u64 trace_digest(void);
// Until it is called with 0, the frames from this one outwards stay as they are.
void trace_pin(uptr frame);

// globals.c
void globals_start(void);
void globals_snapshot(void);
bool globals_describe(uptr address, struct object *out);

// fake_frames.c: where functions keep their variables while use after return is looked for.
void fake_frames_start(void);
void fake_frames_snapshot(void);
void fake_frames_undo(void);
// Frees this thread's frames whose functions stood in that part of a stack.
void fake_frames_abandon(struct range dead);
// Frames are about to be left for a place that we cannot tell.
void fake_frames_mark_stale(void);
void fake_frames_leave_thread(void);
// The frame that holds the address, live or not, or an empty range.
struct range fake_frame_around(uptr address);
void fake_frames_each_live(void (*visit)(struct range));

// The folder leaks.
extern bool detects_leaks;
void leaks_start(void);
void leaks_start_with_libc(void);
void leaks_snapshot(void);
void leaks_note_allocation(uptr pointer, uptr caller);
EXPORT void __lsan_disable(void);
EXPORT void __lsan_enable(void);
bool leaks_are_disabled(void);
// A thread's result stays alive until the thread is joined.
void leaks_keep_result(void *result);
void leaks_drop_result(uptr thread);

// finding.c
struct bug_info {
  u32 bug, access;
  uptr address, size, other, other2;
  const char *function;
  int signal;
  uptr pc, bp, sp; // of a signal
  bool recoverable;
};
// Returns only if the program is to carry on after the finding.
COLD void report(struct bug_info s);
// Returns false if the parent has made new rules of the list, so that the search is to be done again.
COLD bool report_leaks(const struct leak_list *list, bool recoverable);
_Noreturn void die_of_instruction(uptr address, u32 how);
extern void (*death_callback)(void);
// It hears first of a finding that nobody is to explain, and may end the input itself.
extern void (*finding_watcher)(u32 bug);
_Noreturn void die_of_finding(u32 exit_code);
// Set by whoever is first to report the end of this process: we, or libFuzzer.
extern bool ending;
extern u32 report_lock;
// Gives the finding that goes with a question. Once the caller has filled that in, ask_parent waits for the answer,
// which stays until close_question.
struct finding *open_question(u32 question);
void ask_parent(void);
void close_question(void);

// checks.c
COLD void report_access(const char *function, uptr bad, uptr size, u32 access);
void check_range(const char *function, const void *pointer, uptr size, u32 access);
void check_touched(const char *function, const void *pointer, uptr size, u32 access);
// The part of that which a system call needs beforehand.
void check_mapped(const char *function, const void *pointer, uptr size, u32 access);
void check_overlap(const char *function, const void *a, uptr a_size, const void *b, uptr b_size);

// libc.c: libc's own definitions of the functions that the runtime replaces.
void libc_start(void);
extern void *(*fast_set)(void *, int, size_t);
extern void *(*fast_copy)(void *, const void *, size_t);
