// What the preloaded library, which QEMU emulates, asks of the plugin, which it
// does not. They share an address space, and pass words of 64 bits.
#pragma once

#include "child/host/traits.h"

// The plugin tells of a bad access by SIGSTKFLT, and of a new system call by SIGTRAP.
#define FAULT_SIGNAL 16
#define SITE_SIGNAL 5
// QEMU cannot pass the first through gdb. No template is there to need this one.
#define DEBUGGED_FAULT_SIGNAL SIGNAL_CANCEL_EMULATED

// A hypercall is a system call of this number. It asks for a service, or for a system call of the host.
#define HYPERCALL 0x5353
// The plugin puts this in the place of what was asked for, and the result after it.
#define SERVED (-1)

#define EACH_HOST_CALL(X)                                                                                              \
  X(close) X(close_range) X(mmap) X(madvise) X(prctl) X(waitid) X(rt_sigaction) X(rt_sigprocmask) X(tgkill)
#define NAME_HOST_CALL(name) HOST_##name,
enum { EACH_HOST_CALL(NAME_HOST_CALL) };

enum {
  SERVICE_START = 0x1000, // (heap begin, heap end, runtime begin, runtime end, checks, flag for threads)
  SERVICE_COPY,
  SERVICE_SET,
  // (whether the map is to count from now on): an input begins, or a harness's loop has ended.
  SERVICE_COUNT_EDGES,
  SERVICE_GATE,       // returns what gate_answer does
  SERVICE_CALL_STACK, // (stack pointer, pcs, room): returns the depth
  SERVICE_ARRIVE,     // (pc, stack pointer, link register): a signal has come, perhaps between a call and its callee
  SERVICE_TAKE_FAULT, // (struct fault *): returns whether there was one
  // (flag): while it is set, new system calls are told by SITE_SIGNAL before they run.
  SERVICE_WATCH_SITES,
  SERVICE_HAS_SITES,
  SERVICE_TAKE_SITE, // returns the address of a system call, or 0
  SERVICE_LOG_BYTES, // (place, left, right, limit, whether they are text)
  SERVICE_HAS_UNTRANSLATED,
  // Returns the address of code that a child has translated and this process has not, or 0. When the guest jumps
  // there, FAULT_SIGNAL arrives before the first instruction.
  SERVICE_PRETRANSLATE,
};

// A bad access, which the plugin tells by FAULT_SIGNAL. That arrives a few instructions later.
struct fault {
  guest_word address, size, pc;
  u32 access;
  guest_word stack_pointer; // if known: that of the faulting function
};
