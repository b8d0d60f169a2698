// The ways in which running natively and running under QEMU differ.
#pragma once

#include "child/arch/arch.h"

struct host {
  // The parent sends this to have a template kill its child.
  int cancel_signal;
  // This reports a system call that a rewinding child has to handle.
  int trap_signal;
  // If not 0, this reports a bad access, and so must never be blocked.
  int fault_signal;
  // A thread that blocks all of these cannot be stopped by glibc's own signal. An emulator renumbers that.
  u64 stop_signal_mask;
  // An access is checked after it has been made, and only if it did not fault.
  bool checks_afterwards;
  // libc's own accesses are checked too.
  bool checks_libc;
  bool checks_heap_only;
  // The call stack is recorded apart, and changes with the runtime's own calls of libc.
  bool records_call_stack;
  // Code has to be translated when a process first runs it, which is slow.
  bool translates;
  // The program has a libc of its own, which starts anew for each input and takes the thread's storage from ours.
  bool restarts_libc;
  bool misaligns_handlers;
  // The list of mappings does not tell code from constants.
  bool hides_protections;
  // New threads, processes and code can be followed by a rewinding child.
  bool follows_spawns;
  // If not 0, an input's mappings are placed from here, since addresses are never given out again.
  uptr mapping_base;
  // The kernel has the program's address 0 here. Unless that is 0, the emulator lays out all that lies above.
  u64 address_base;
  // A new child costs as much as copying so many pages.
  uptr pages_per_child;
};

// What happens at each of the program's accesses.
enum checks { CHECKS_NONE, CHECKS_MADE, CHECKS_COUNTED };
