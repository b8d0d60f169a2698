// What the preloaded library, which QEMU emulates, asks of the plugin, which it
// does not. They share an address space, and pass pointers.
#pragma once

#include "child/host/traits.h"

// The plugin tells of a bad access by SIGSTKFLT, and of a new system call by SIGTRAP.
#define FAULT_SIGNAL 16
#define SITE_SIGNAL 5

// A hypercall is a system call of this number. It asks for a service, or for a system call of the host.
#define HYPERCALL 0x5353

enum {
  SERVICE_START = 0x1000, // (heap begin, heap end, runtime begin, runtime end, checks)
  SERVICE_COPY,
  SERVICE_SET,
  // The map is to count from now on, and an input begins.
  SERVICE_COUNT_EDGES,
  SERVICE_GATE,       // returns what gate_answer does
  SERVICE_CALL_STACK, // (stack pointer, pcs, room): returns the depth
  SERVICE_TAKE_FAULT, // (struct fault *): returns whether there was one
  // (flag): while it is set, new system calls are told by SITE_SIGNAL before they run.
  SERVICE_WATCH_SITES,
  SERVICE_HAS_SITES,
  SERVICE_TAKE_SITE, // returns the address of a `syscall` instruction, or 0
};

// A bad access, which the plugin tells by FAULT_SIGNAL. That arrives a few instructions later.
struct fault {
  uptr address, size, pc;
  u32 access;
  uptr stack_pointer; // if known: that of the faulting function
};
