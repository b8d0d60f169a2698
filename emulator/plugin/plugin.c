// Instruments each block as it is translated, and serves the preloaded library.
#include "emulator/plugin/plugin.h"

#include "child/gate/gate.h"

#include ARCH_DECODE

#include <string.h>
#include <time.h>

// Nothing is checked before the preloaded library has started, for until then there is no heap.
static bool checking, counting;
static struct range runtime;

// Coverage goes nowhere until the first input. The map's size is a power of two.
static u8 nowhere, *edge_map = &nowhere;
static uptr edge_mask;
static THREAD_LOCAL uptr previous_block;

static void on_block(unsigned cpu, void *id) {
  (void)cpu;
  u8 *count = &edge_map[(previous_block ^ (uptr)id) & edge_mask];
  *count += 1 + (*count == 0xff);
  previous_block = (uptr)id >> 1;
}

static void count_edges(void) {
  previous_block = 0;
  if (edge_mask || block->options.coverage_id < 0)
    return;
  edge_map = (u8 *)SYS(shmat, block->options.coverage_id, 0, 0);
  if ((long)edge_map < 0)
    fail("cannot attach the coverage map: allow System V shared memory");
  edge_mask = block->options.map_size - 1;
}

// The system calls that have been translated, and that the guest has not taken yet.
static uptr sites[4096], site_count;
static const volatile u8 *watching;

// QEMU looks for signals before it runs a block, so the guest hears in time to replace the instruction.
static void note_site(uptr pc) {
  if (!mailbox->reuse || (watching && !*watching))
    return;
  if (site_count == COUNT_OF(sites))
    fail("makes system calls from too many places: set SANSHIFT_RESET=fork");
  sites[site_count++] = pc;
  if (watching && site_count == 1)
    signal_guest(SITE_SIGNAL);
}

static access_callback *check_for(struct instruction i, enum owner owner) {
  // libc's vector code reads far ahead. The preloaded library checks what those functions are given.
  if (!checking || !i.may_touch_heap || (owner == OWNER_LIBC && i.is_vector))
    return 0;
  if (counting)
    return on_counted_access;
  if (i.scan_block)
    return i.scan_block == 16 ? on_scan_of_16 : on_scan_of_32;
  return owner == OWNER_LIBC ? on_libc_access : on_access;
}

static void instrument(struct qemu_instruction *handle, enum owner owner) {
  uptr pc = qemu_plugin_insn_vaddr(handle), size = qemu_plugin_insn_size(handle);
  struct instruction i = decode((const u8 *)pc, size);
  if (i.enters_kernel)
    note_site(pc + size - SYSCALL_SIZE);
  access_callback *check = check_for(i, owner);
  if (check && (counting || !check_if_unreported(handle, pc)))
    qemu_plugin_register_vcpu_mem_cb(handle, check, READS_NO_REGISTERS, LOADS_AND_STORES, (void *)pc);
  if (records_stacks && owner != OWNER_RUNTIME && (i.calls || i.returns))
    qemu_plugin_register_vcpu_mem_cb(handle, i.calls ? on_call : on_return, READS_NO_REGISTERS, LOADS_AND_STORES,
                                     (void *)(pc + size));
}

void on_translation(struct qemu_block *code) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  block->translated = now.tv_sec * 1000000000ul + now.tv_nsec;

  uptr pc = qemu_plugin_tb_vaddr(code);
  void *host = qemu_plugin_insn_haddr(qemu_plugin_tb_get_insn(code, 0));
  if (host && (uptr)host != pc)
    fail("runs under a QEMU that moves the guest's addresses: unset QEMU_GUEST_BASE and QEMU_RESERVED_VA");
  struct place place = place_of(pc);
  // Of our own library, only the self-test is checked.
  if (place.owner == OWNER_RUNTIME && (!runtime.end || holds(runtime, pc)))
    return;
  if (place.owner == OWNER_PROGRAM)
    qemu_plugin_register_vcpu_tb_exec_cb(code, on_block, READS_NO_REGISTERS,
                                         (void *)(place.id * 0x9e3779b97f4a7c15 >> 32));
  for (uptr i = 0; i < qemu_plugin_tb_n_insns(code); i++)
    instrument(qemu_plugin_tb_get_insn(code, i), place.owner);
}

static long serve(long service, const long *a) {
  switch (service) {
  case SERVICE_START:
    checked_heap = (struct range){a[0], a[1]};
    runtime = (struct range){a[2], a[3]};
    checking = a[4] != CHECKS_NONE;
    counting = a[4] == CHECKS_COUNTED;
    return 0;
  case SERVICE_COPY:
    return (long)memmove((void *)a[0], (void *)a[1], a[2]);
  case SERVICE_SET:
    return (long)memset((void *)a[0], (int)a[1], a[2]);
  case SERVICE_COUNT_EDGES:
    count_edges();
    return 0;
  case SERVICE_GATE:
    return gate_answer(edge_map, edge_mask ? edge_mask + 1 : 0);
  case SERVICE_CALL_STACK:
    return (long)call_stack(a[0], (uptr *)a[1], a[2]);
  case SERVICE_TAKE_FAULT:
    return take_fault((struct fault *)a[0]);
  case SERVICE_WATCH_SITES:
    watching = (const u8 *)a[0];
    return 0;
  case SERVICE_HAS_SITES:
    return (long)site_count;
  case SERVICE_TAKE_SITE:
    return site_count ? (long)sites[--site_count] : 0;
  default:
    return raw_syscall(service, a[0], a[1], a[2], a[3], a[4], a[5]);
  }
}

void on_system_call(unsigned cpu, long number, long *words, u64 second, u64 protection) {
  (void)cpu, (void)second;
  if (number == HYPERCALL)
    words[0] = serve(words[0], words + 1);
  else if (number == SYS_mmap && (protection & PROT_EXEC))
    modules_changed();
}

void on_exit_of_guest(void) {
  if (!pending_fault())
    return;
  print_text(
      "ERROR: AddressSanitizer: memory error on the heap, while the program blocked the signal that reports it\n");
  SYS(exit_group, block->options.exit_code);
}
