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

// Each part has a *_snapshot, called in the template before memory is copied,
// and an *_undo, called at the end of each input.

// rewind.c
_Noreturn void rewind_at_exit(int code);

// sites.c: the places in the program's code that make system calls.
void sites_reserve(void);
// Sends a trapped call on to handle_call. Returns whether the site has been patched, and will not trap again.
bool divert_call(ucontext_t *context);
void unpatch_sites(void);

// trap.c, or the emulator's traps.c.
bool trap_arm(void);
bool trap_is_armed(void);
void trap_disarm(bool remove_patches);

// calls.c. Returns false if the program is to make the call itself.
bool handle_call(struct call *c);
// From here on, the worker is an ordinary process.
void stop_rewinding(u32 reason);

// pages.c
struct mapping {
  struct range range;
  int protection;
  bool shared;
};
void pages_reserve(void);
bool pages_snapshot(void);
bool pages_adopt(void);
// False when a fresh worker would be cheaper.
bool pages_restore(long faults);
// Learns which pages of the snapshot have been written. False if this worker cannot tell.
bool pages_survey(void);
// Each of those, or 0 after the last.
uptr page_written(uptr index);
// The first mapping of the snapshot that overlaps the range, or null.
const struct mapping *mapping_at_snapshot(struct range r);
bool pages_untouched(struct range r);

// journal.c: mappings.
void journal_snapshot(void);
long journal_call(const struct call *c);
void journal_undo(void);

// descriptors.c
void descriptors_snapshot(void);
bool descriptor_is_open(long fd);
bool descriptor_is_inherited(long fd);
bool descriptor_is_null(long fd);
int lowest_free_descriptor(int from);
// Takes the result of a call that makes a descriptor.
long descriptor_opened(long result);
long descriptors_call(const struct call *c);
void descriptors_undo(void);

// memory_file.c: the input, served without the kernel.
void memory_file_snapshot(void);
void memory_file_begin(void);
long memory_file_call(const struct call *c);
bool memory_file_owns(long fd);
// Makes the file, and the descriptors on it, real.
void memory_file_materialise(void);
void memory_file_undo(void);

// process.c: signals, timers, the working directory and the umask.
void process_snapshot(void);
void process_adopt(void);
long process_call(const struct call *c);
void process_block_signals(void);
void process_undo(void);
