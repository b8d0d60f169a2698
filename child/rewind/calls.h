// A system call of the program, on its way through this module, and the ways out of an input.
#pragma once

#include "child/rewind/rewind.h"

struct call {
  long number; // and then the result
  long arguments[6];
};

INLINE long perform(const struct call *c) {
  const long *a = c->arguments;
  return raw_syscall(c->number, a[0], a[1], a[2], a[3], a[4], a[5]);
}

// In place of a result: the call cannot be undone, and has not been made. The child then gives up.
#define CANNOT_UNDO(reason) (-0x10000l - (reason))
INLINE bool cannot_undo(long result) { return result <= CANNOT_UNDO(0) && result > CANNOT_UNDO(0x100); }
// In place of a result: this function does not handle the call.
#define NOT_MINE (-0x20000l)

// What a call leaves behind in the process, and so who handles it.
enum effect {
  UNKNOWN,
  HARMLESS,      // nothing
  ON_DESCRIPTOR, // nothing, but it uses the descriptor in its first argument
  ON_FILES,      // nothing, but it may look at the input file
  OPENS,         // the descriptor that it returns
  DESCRIPTORS,   // descriptors_call
  MEMORY,        // journal_call
  PROCESS,       // process_call
  LIMITS,        // limits_call
  CPU_TIME,      // cpu_time_call
  SPAWNS,        // spawn_from, or nobody
  ABSENT,        // it fails with ENOSYS, and libc falls back on an older call
};

// What a call means to a late snapshot. With none of these, a start-up may make it if its effect is HARMLESS, MEMORY,
// PROCESS, LIMITS, CPU_TIME or ABSENT. A few calls have their own cases in may_precede_snapshot and
// channels_may_precede.
enum {
  EFFECT_BITS = 15,
  LOOKS_UP = 1 << 4,      // it only looks at the path in its first argument
  LOOKS_UP_AT = 1 << 5,   // the same, with a folder's descriptor before the path
  LOOKS_AT_FILE = 1 << 6, // it only looks at the file of the descriptor in its first argument
  READS_FILE = 1 << 7,    // it reads from that descriptor, or moves its offset
  WRITES_FILE = 1 << 8,   // it changes that descriptor's file
  MAKES_CHANNEL = 1 << 9, // it makes a descriptor that channels.c can hold
  TRANSFERS = 1 << 10,    // on such a descriptor, it leaves nothing behind but bytes
  ENDS_START_UP = 1 << 11 // each input has to make it again
};
// It changes the file whose path is that argument, from 0 to 3. A start-up that has seen the file is then stale.
#define CHANGES(argument) (1 << (12 + (argument)))

// calls.c
// Returns false if the program is to make the call itself.
bool handle_call(struct call *c);
// stop_rewinding, for a call whose result is CANNOT_UNDO.
void stop_rewinding_for(const struct call *c, long result);
// Its entry in calls.def, or 0.
u32 traits_of(const struct call *c);
enum effect effect_of(const struct call *c);
bool ioctl_only_asks(u32 request);

// sites.c: patches those that trapped while there were threads.
void patch_waiting_sites(void);

// rewind.c
_Noreturn void rewind_at_exit(int code);
_Noreturn void rewind_at_crash(int signal, bool is_finding);
// Takes the late snapshot, in the first thread. It returns for this input, and for each later one.
void rewind_from_here_again(void);
