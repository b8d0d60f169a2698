// Saving and restoring the process: signals, limits, clocks, threads and subprocesses. rewind.c says when each step
// comes.
#pragma once

#include "child/rewind/calls.h"

// process.c: signals, timers, the working directory and the umask.
void process_snapshot(void);
void process_adopt(void);
long process_call(const struct call *c);
// rt_sigaction, which keeps our signals out of the handler's mask even in a child that has given up.
long process_set_action(const struct call *c);
// Makes a call that may wait under a signal mask of its own.
long process_wait(const struct call *c);
// Signals may be pending or blocked when the input ends.
void process_expect_signals(void);
void process_block_signals(void);
void process_undo(void);

// crashes.c
void crashes_adopt(void);
// Takes the old action that sigaction is about to return, and replaces our handler by the default.
void crashes_hide_handler(struct kernel_action *told);

// limits.c
struct limit_call {
  int pid;
  u32 resource;
  const struct rlimit *wanted;
  struct rlimit *old;
};
struct limit_call limit_call_of(const struct call *c);
void limits_snapshot(void);
long limits_call(const struct call *c);
void limits_make_real(void);
void limits_undo(void);

// clocks.c
// The kernel's own reading, in nanoseconds.
u64 read_clock(clockid_t clock);
void clocks_snapshot(void);
void clocks_resume(void);
// Makes a call, with any deadline moved from the program's clock to the kernel's.
long perform_in_true_time(const struct call *c);

// cpu_time.c
void cpu_time_snapshot(void);
void cpu_time_adopt(void);
void cpu_time_save(void);
long cpu_time_call(const struct call *c);
// Takes what the child has used so far. False if the next input might run into RLIMIT_CPU.
bool cpu_time_undo(const struct rusage *usage);

// threads.c
void threads_snapshot(void);
void threads_adopt(void);
bool threads_exist(void);
bool thread_is_leader(void);
// Whether it is the first thread, or one of the snapshot. An id of 0 is the caller's.
bool thread_outlives_input(int id);
// Whether one of those holds a robust mutex that other processes may see. Only a real exit would mark it as ownerless.
bool threads_hold_shared_lock(void);
// One thread at a time handles a call. The second takes the result of the first.
bool calls_lock(void);
void calls_unlock(bool taken);
// For a call that may block, and so must not hold that lock.
long perform_waiting(const struct call *c);
// The stack on which a subprocess begins.
struct range spawn_stack(void);
long thread_start(const struct call *c, const ucontext_t *context);
// These two return only if they cannot be done. The second ends the input.
long thread_exit(int code);
void threads_end(int code);
// Gives the others a moment to block in a call. Meanwhile the lock on calls is free.
void threads_await_blocking(void);
// Stops all threads for the late snapshot. It returns for each input, or with false if it cannot.
bool threads_freeze(void);
// threads_end and threads_freeze reach a thread by this. The trap's own signal would be lost if a trap were pending.
#define ORDER_SIGNAL 61
// Lets the snapshot's threads go on.
void threads_invite(void);
// Whether one of the snapshot's threads has its thread-local storage there.
bool threads_keep_storage_in(struct range r);

// spawn.c
// Set while this thread waits in posix_spawn, whose subprocess runs on its memory.
extern THREAD_LOCAL bool child_shares_memory;
bool is_spawning(long number);
bool starts_thread(const struct call *c);
void spawn_from(ucontext_t *context);
bool children_may_live(void);
bool children_are_gone(void);
