// A rewinding worker watches its own system calls, keeps a journal of their
// effects, and at exit undoes them and restores the pages that it wrote.
#pragma once

#include "child/heap/heap.h"
#include "child/server/server.h"

#include <signal.h>
#include <sys/stat.h>

struct call {
  long number; // and then the result
  long arguments[6];
};

INLINE long perform(const struct call *c) {
  const long *a = c->arguments;
  return raw_syscall(c->number, a[0], a[1], a[2], a[3], a[4], a[5]);
}

// In place of a result: the call cannot be undone, and has not been made.
// The worker then finishes the input as an ordinary process, and exits.
#define CANNOT_UNDO(reason) (-0x10000l - (reason))
INLINE bool cannot_undo(long result) { return result <= CANNOT_UNDO(0) && result > CANNOT_UNDO(0x100); }
// In place of a result: the call is none of this part's business.
#define NOT_MINE (-0x20000l)

enum effect {
  UNKNOWN,
  HARMLESS,      // leaves nothing behind in the process
  ON_DESCRIPTOR, // the same, on the descriptor in its first argument
  ON_FILES,      // the same, but it may look at the input file
  OPENS,         // returns a new descriptor
  DESCRIPTORS,
  MEMORY,
  PROCESS,
  LIMITS,
  SPAWNS,
  ABSENT, // libc falls back on an older call
};

// Each part has a *_snapshot, called in the template before memory is copied,
// and an *_undo, called at the end of each input.

// rewind.c
_Noreturn void rewind_at_exit(int code);
_Noreturn void rewind_at_crash(int signal, bool is_finding);
// Takes the late snapshot, in the first thread. It returns for this input, and for each later one.
void rewind_from_here_again(void);

// start_up.c
void start_up_snapshot(void);
// False if so many workers in a row have had to give up that this one had better not try.
bool start_up_adopt(void);
void start_up_begin(void);
// Hears of each call before it is made. Returns true if the late snapshot lies here: the lock on calls is then free.
bool start_up_ends_at(const struct call *c);
void start_up_save(void);
bool start_up_is_saved(void);
bool start_up_has_printed(void);
// Takes why the worker cannot be rewound, or 0.
void start_up_end(u32 reason);
// False if the next input would not start up as the snapshot has it.
bool start_up_stands(void);

// looks.c: the files that a start-up has looked at.
void seen_files_snapshot(void);
void seen_files_forget(void);
bool may_precede_snapshot(const struct call *c);
void seen_files_note_change(const struct call *c);
bool seen_files_are_stale(void);
// Reading one of these takes nothing away.
INLINE bool is_plain_file(const struct stat *file) {
  return S_ISREG(file->st_mode) || S_ISDIR(file->st_mode) || S_ISCHR(file->st_mode);
}

// channels.c
void channels_snapshot(void);
bool channels_may_precede(const struct call *c);
// Just before a late snapshot, with all other threads stopped. False if it could not hold them.
bool channels_hold(void);
bool channels_are_held(void);
bool channel_is_held(long fd);
// Hears of each call before it is made.
bool channels_can_undo(const struct call *c, enum effect effect);
// False if one is not as the snapshot had it.
bool channels_undo(void);

// crashes.c
void crashes_adopt(void);
// Takes what the program is being told of a signal.
void crashes_hide_handler(struct kernel_action *told);

// clocks.c
void clocks_snapshot(void);
void clocks_resume(void);
long perform_in_true_time(const struct call *c);

// threads.c
void threads_snapshot(void);
void threads_adopt(void);
bool threads_exist(void);
bool thread_is_leader(void);
// One thread at a time handles a call. The second takes the result of the first.
bool calls_lock(void);
void calls_unlock(bool taken);
// For a call that may wait, and so must not hold that lock.
long perform_waiting(const struct call *c);
struct range spawn_stack(void);
long thread_start(const struct call *c, const ucontext_t *context);
// These two return only if they cannot be done.
long thread_exit(int code);
void threads_end(int code);
// Gives the others a moment to come to a call that waits. Meanwhile the lock on calls is free.
void threads_await_blocking(void);
// Stops all threads for the late snapshot. It returns for each input, or with false if it cannot.
bool threads_freeze(void);
// Those two reach a thread by this signal. The trap's own would be lost if it met a trap that is pending.
#define ORDER_SIGNAL 61
// Lets the snapshot's threads go on.
void threads_invite(void);
bool threads_keep_storage_in(struct range r);

// spawn.c
// The thread waits, and a child runs on its memory.
extern THREAD_LOCAL bool child_shares_memory;
bool is_spawning(long number);
bool starts_thread(const struct call *c);
void spawn_from(ucontext_t *context);
bool children_may_live(void);
bool children_are_gone(void);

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
// Each *_make_real does what has only been pretended, in a process that will not be rewound.
void limits_make_real(void);
void limits_undo(void);

// sites.c: the places in the program's code that make system calls.
void sites_reserve(void);
// Sends a trapped call on to handle_call. Returns whether the site has been patched, and will not trap again.
bool redirect_call(ucontext_t *context);
void patch_waiting_sites(void);
void unpatch_sites(void);

// trap.c, or the emulator's traps.c.
bool trap_arm(void);
bool trap_arm_thread(void);
bool trap_is_armed(void);
void trap_disarm(bool remove_patches);

// calls.c. Returns false if the program is to make the call itself.
bool handle_call(struct call *c);
// From here on, the worker is an ordinary process.
void stop_rewinding(u32 reason);
// The same, for the result of a call that cannot be undone.
void stop_rewinding_for(const struct call *c, long result);
enum effect effect_of(const struct call *c);
bool ioctl_only_asks(u32 request);

// pages.c
struct mapping {
  struct range range;
  int protection;
  bool shared;
};
void pages_reserve(void);
bool pages_snapshot(void);
bool pages_adopt(void);
// Takes the place of the first, in the worker itself.
bool pages_snapshot_again(void);
// False when a fresh worker would be cheaper.
bool pages_restore(long faults);
// Learns which pages of the snapshot have been written. False if this worker cannot tell.
bool pages_survey(void);
// Each of those, or 0 after the last.
uptr page_written(uptr index);
// The first mapping of the snapshot that overlaps the range, or null.
const struct mapping *mapping_at_snapshot(struct range r);
// The first page of the range that has ever been used, or its end.
uptr first_touched(struct range r);

// journal.c: mappings.
void journal_snapshot(void);
long journal_call(const struct call *c);
void journal_note_mapping(struct range r);
void journal_make_real(void);
void journal_undo(void);
// Whether unmapping the range would only be pretended, so that its metadata has to stay.
bool stays_mapped(struct range r);

// spare_stacks.c
void spares_snapshot(void);
uptr spares_count(void);
// Takes a call about memory, and the pages that it names.
long spares_call(const struct call *c, struct range r);
void spares_give_up(struct range r);
void spares_undo(long faults);

// descriptors.c
void descriptors_snapshot(void);
bool descriptor_is_open(long fd);
bool descriptor_is_inherited(long fd);
// It is open, on something that the snapshot did not have there.
bool descriptor_is_new(long fd);
bool descriptor_is_null(long fd);
int lowest_free_descriptor(int from);
// Takes the result of a call that makes a descriptor.
long descriptor_opened(long result);
long list_folder(const struct call *c);
long descriptors_call(const struct call *c);
// Closes the copies that would keep a closed descriptor's pipe or socket open.
void descriptors_make_real(void);
// With `unknown`, a thread may have been ended before it could tell of a new one.
void descriptors_undo(bool unknown);

// memory_file.c: the input, served without the kernel.
void memory_file_snapshot(void);
void memory_file_begin(void);
long memory_file_call(const struct call *c);
bool memory_file_owns(long fd);
bool names_input(long path);
// Makes the file, and the descriptors on it, real.
void memory_file_make_real(void);
void memory_file_undo(void);

// process.c: signals, timers, the working directory and the umask.
void process_snapshot(void);
void process_adopt(void);
long process_call(const struct call *c);
// It serves a worker that will not be rewound.
long process_set_action(const struct call *c);
// Makes a call that may wait under a mask of its own.
long process_wait(const struct call *c);
void process_expect_signals(void);
void process_block_signals(void);
void process_undo(void);
