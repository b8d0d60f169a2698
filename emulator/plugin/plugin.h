// QEMU's plugin: it sees each block of the guest's code once, when that is
// translated, and attaches callbacks for coverage, checks and the call stack.
#pragma once

#include "child/base/base.h"
#include "child/host/services.h"
#include "emulator/plugin/qemu.h"

#include ARCH_DECODE

INLINE void *in_host(uptr address) { return (void *)(GUEST_BASE + address); }

// A callback has one word of data.
INLINE void *pack_code(uptr pc, uptr size) { return (void *)(pc << 16 | size); }
INLINE struct range unpack_code(void *data) {
  return (struct range){(uptr)data >> 16, ((uptr)data >> 16) + (u16)(uptr)data};
}

// plugin.c: what install.c has QEMU call.
void on_translation(struct qemu_block *);
void on_system_call(unsigned cpu, long number, u64 first, u64 second, u64 protection);
void on_system_return(unsigned cpu, long number, long result);
void on_exit_of_guest(void);
// Coverage goes nowhere but during an input. The map's size is a power of two.
extern u8 *edge_map;
extern uptr edge_mask;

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
  bool is_generated;
  uptr offset; // in its file
  u32 covered; // the file's index in block->covered_files, plus 1; 0 if files are not listed
};
struct place place_of(uptr pc);
void modules_changed(void);

INLINE u64 scatter(u64 id) { return id * 0x9e3779b97f4a7c15 >> 32; }

// translations.c
void translations_start(void);
void note_translation(uptr pc, bool is_thumb, struct place place);
bool has_untranslated(void);
uptr next_to_pretranslate(void);

// inspect.c
void inspect(struct qemu_block *, struct place place, uptr size);

// accesses.c
extern struct range checked_heap;
access_callback on_access, on_libc_access, on_scan_of_16, on_scan_of_32, on_counted_access;
void check_access(uptr address, uptr size, u32 access, void *pc);
// Null unless this thread has a fault that the guest has not taken yet.
struct fault *pending_fault(void);
bool take_fault(struct fault *out);

// registers.c. A callback that reads them, or one before it, begins by noting the state.
extern THREAD_LOCAL const u8 *emulator_state;
#define NOTE_STATE() (emulator_state = EMULATOR_STATE())
uptr read_register(int number);
void registers_release(void);
// Takes the first argument of the system call that is being made.
void registers_verify(guest_word first_argument);

// operands.c: returns false for an instruction whose accesses QEMU reports.
bool check_if_unreported(struct qemu_instruction *, uptr pc);

// calls.c: the shadow call stack.
access_callback on_call, on_return;
// For a guest with a link register, this takes their place.
void follow_links(struct qemu_block *, struct range code, bool in_runtime);
void arrive_by_signal(uptr pc, uptr stack_pointer, uptr link);
uptr call_stack(uptr stack_pointer, guest_word *pcs, uptr room);
void call_stack_release(void);

INLINE void signal_guest(int signal) { SYS(tgkill, SYS(getpid, 0), SYS(gettid, 0), signal); }
