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

// In place of a result: the call cannot be undone, and has not been made. The worker then gives up.
#define CANNOT_UNDO(reason) (-0x10000l - (reason))
INLINE bool cannot_undo(long result) { return result <= CANNOT_UNDO(0) && result > CANNOT_UNDO(0x100); }
// In place of a result: this function does not handle the call.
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

// calls.c
// Returns false if the program is to make the call itself.
bool handle_call(struct call *c);
// stop_rewinding, for a call whose result is CANNOT_UNDO.
void stop_rewinding_for(const struct call *c, long result);
enum effect effect_of(const struct call *c);
bool ioctl_only_asks(u32 request);

// sites.c: patches those that trapped while there were threads.
void patch_waiting_sites(void);

// rewind.c
_Noreturn void rewind_at_exit(int code);
_Noreturn void rewind_at_crash(int signal, bool is_finding);
// Takes the late snapshot, in the first thread. It returns for this input, and for each later one.
void rewind_from_here_again(void);
