// Checks loads and stores against the heap's shadow. QEMU calls after each, and cannot be made to stop there.
#include "emulator/plugin/plugin.h"

#include "minshadow/child/shadow.h"

struct range checked_heap;

static THREAD_LOCAL struct fault fault;

struct fault *pending_fault(void) { return fault.size ? &fault : 0; }

bool take_fault(struct fault *out) {
  *out = fault;
  fault.size = 0;
  return out->size;
}

COLD static void found(uptr bad, uptr size, u32 access, void *pc) {
  if (pending_fault())
    return;
  block->run.cause = CAUSE_FINDING;
  if (!explaining)
    SYS(exit_group, block->options.asan.exitcode);
  fault = (struct fault){bad, size, (uptr)pc, access};
  signal_guest(block->guest.debugged ? DEBUGGED_FAULT_SIGNAL : FAULT_SIGNAL);
}

__attribute__((noinline)) static void check_exactly(u32 info, uptr address, void *pc, bool in_libc) {
  uptr size = 1ul << qemu_plugin_mem_size_shift(info), bad = shadow_first_bad(address, address + size);
  // libc reads whole words where one byte of them is the caller's.
  bool reads_ahead =
      in_libc && !qemu_plugin_mem_is_store(info) && (address % size || (signed char)*shadow_of(address) >= 0);
  if (bad && !reads_ahead)
    found(bad, size, qemu_plugin_mem_is_store(info) ? ACCESS_WRITE : ACCESS_READ, pc);
}

void check_access(uptr address, uptr size, u32 access, void *pc) {
  uptr bad = holds(checked_heap, address) ? shadow_first_bad(address, address + size) : 0;
  if (bad)
    found(bad, size, access, pc);
}

// QEMU splits accesses into pieces of at most 16 bytes. Version 7 makes them 8, but asking is slow.
INLINE bool near_poison(uptr address) {
  u32 shadow;
  if (!holds(checked_heap, address))
    return false;
  __builtin_memcpy(&shadow, shadow_of(address), sizeof shadow);
  return shadow & 0xffffff;
}

void on_access(unsigned cpu, u32 info, u64 address, void *pc) {
  (void)cpu;
  if (near_poison(address))
    check_exactly(info, address, pc, false);
}

void on_libc_access(unsigned cpu, u32 info, u64 address, void *pc) {
  (void)cpu;
  if (near_poison(address))
    check_exactly(info, address, pc, true);
}

// A scan may read the rest of an aligned block that holds a byte of its own. Objects begin at multiples of 16.
void on_scan_of_16(unsigned cpu, u32 info, u64 address, void *pc) {
  if (near_poison(address) && (signed char)*shadow_of(round_down(address, 16)) < 0)
    on_access(cpu, info, address, pc);
}

void on_scan_of_32(unsigned cpu, u32 info, u64 address, void *pc) {
  if (near_poison(address) && (signed char)*shadow_of(round_down(address, 16) ^ 16) < 0)
    on_scan_of_16(cpu, info, address, pc);
}

void on_counted_access(unsigned cpu, u32 info, u64 address, void *pc) {
  (void)cpu, (void)info, (void)pc;
  block->run.accesses += holds(checked_heap, address);
}
