// QEMU's plugin: it sees each block of the guest's code once, when that is
// translated, and attaches callbacks for coverage, checks and the call stack.
#pragma once

#include "child/base/base.h"
#include "child/host/services.h"
#include "emulator/plugin/qemu.h"

// plugin.c: what install.c has QEMU call.
void on_translation(struct qemu_block *);
void on_system_call(unsigned cpu, long number, long *words, u64 second, u64 protection);
void on_exit_of_guest(void);

// modules.c: what kind of code lies at an address.
enum owner {
  OWNER_PROGRAM, // or one of its libraries: covered and checked
  OWNER_SUPPORT, // the C++ and maths libraries: checked
  OWNER_LIBC,    // or generated code, such as PCRE2's: checked, but for the reading ahead that both do
  OWNER_RUNTIME,
};
struct place {
  enum owner owner;
  u64 id; // the same wherever the module is loaded
};
struct place place_of(uptr pc);
void modules_changed(void);

// accesses.c
extern struct range checked_heap;
access_callback on_access, on_libc_access, on_scan_of_16, on_scan_of_32, on_counted_access;
void check_access(uptr address, uptr size, u32 access, void *pc);
// Null unless this thread has a fault that the guest has not taken yet.
struct fault *pending_fault(void);
bool take_fault(struct fault *out);

// operands.c: returns false for an instruction whose accesses QEMU reports.
bool check_if_unreported(struct qemu_instruction *, uptr pc);

// calls.c: the shadow call stack.
access_callback on_call, on_return;
uptr call_stack(uptr stack_pointer, uptr *pcs, uptr room);
void call_stack_release(void);

INLINE void signal_guest(int signal) { SYS(tgkill, SYS(getpid, 0), SYS(gettid, 0), signal); }
