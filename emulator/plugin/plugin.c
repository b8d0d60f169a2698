// Instruments each block as it is translated, and serves the preloaded library.
#include "emulator/plugin/plugin.h"

#include "child/comparisons/comparisons.h"
#include "child/gate/gate.h"

#include <sched.h>
#include <string.h>

// Nothing is checked before the preloaded library has started, for until then there is no heap.
static bool checking, counting;
static struct range runtime;
static volatile u8 *has_threads;

static u8 nowhere[BLOCK_MAP_SIZE], *fuzzers_map;
u8 *edge_map = nowhere;
uptr edge_mask;
static THREAD_LOCAL uptr previous_block;

static void on_block(unsigned cpu, void *id) {
  (void)cpu;
  u8 *count = &edge_map[(previous_block ^ (uptr)id) & edge_mask];
  *count += 1 + (*count == 0xff);
  previous_block = (uptr)id >> 1;
}

static void count_edges(bool wanted) {
  previous_block = 0;
  if (block->options.coverage_id < 0)
    return;
  if (!fuzzers_map && call_failed((long)(fuzzers_map = (u8 *)SYS(shmat, block->options.coverage_id, 0, 0))))
    fail("cannot attach the coverage map: allow System V shared memory");
  edge_map = wanted ? fuzzers_map : nowhere;
  edge_mask = block->options.map_size - 1;
}

// The system calls that have been translated, and that the guest has not taken yet.
static uptr sites[4096], site_count;
static const volatile u8 *watching;

// QEMU delivers signals before it runs a block, so the guest can still replace the instruction.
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

static void instrument(struct qemu_instruction *handle, enum owner owner, bool is_thumb) {
  uptr pc = qemu_plugin_insn_vaddr(handle), size = qemu_plugin_insn_size(handle);
  struct instruction i = decode(in_host(pc), size, is_thumb);
  if (i.enters_kernel)
    note_site(pc + size - i.enters_kernel);
  access_callback *check = check_for(i, owner);
  if (check && (counting || !check_if_unreported(handle, pc)))
    qemu_plugin_register_vcpu_mem_cb(handle, check, READS_NO_REGISTERS, LOADS_AND_STORES, (void *)pc);
  if (records_stacks && owner != OWNER_RUNTIME && (i.calls || i.returns))
    qemu_plugin_register_vcpu_mem_cb(handle, i.calls ? on_call : on_return, READS_NO_REGISTERS, LOADS_AND_STORES,
                                     (void *)(pc + size));
}

void on_translation(struct qemu_block *code) {
  uptr pc = qemu_plugin_tb_vaddr(code);
  void *host = qemu_plugin_insn_haddr(qemu_plugin_tb_get_insn(code, 0));
  if (host && host != in_host(pc))
    fail("runs under a QEMU that moves the guest's addresses: unset QEMU_GUEST_BASE and QEMU_RESERVED_VA");
  struct place place = place_of(pc);
  uptr count = qemu_plugin_tb_n_insns(code), end = pc;
  int votes = 0;
  for (uptr i = 0, size; i < count; i++, end += size)
    votes += votes_for_thumb(in_host(end), size = qemu_plugin_insn_size(qemu_plugin_tb_get_insn(code, i)));
  note_translation(pc, votes > 0, place);
  if (records_stacks && LINK_REGISTER != NO_REGISTER)
    follow_links(code, (struct range){pc, end}, place.owner == OWNER_RUNTIME);
  // Of our own library, only the self-test is checked.
  if (place.owner == OWNER_RUNTIME && (!runtime.end || holds(runtime, pc)))
    return;
  if (place.owner == OWNER_PROGRAM && block->guest.inspected)
    inspect(code, place, end - pc);
  else if (place.owner == OWNER_PROGRAM)
    qemu_plugin_register_vcpu_tb_exec_cb(code, on_block, READS_NO_REGISTERS, (void *)scatter(place.id));
  for (uptr i = 0; i < count; i++)
    instrument(qemu_plugin_tb_get_insn(code, i), place.owner, votes > 0);
}

#define NUMBER_HOST_CALL(name) SYS_##name,
static const long host_calls[] = {EACH_HOST_CALL(NUMBER_HOST_CALL)};

static long serve(long service, const long *a) {
  switch (service) {
  case SERVICE_START:
    checked_heap = (struct range){(guest_word)a[0], (guest_word)a[1]};
    runtime = (struct range){(guest_word)a[2], (guest_word)a[3]};
    has_threads = (u8 *)a[5];
    checking = a[4] != CHECKS_NONE;
    counting = a[4] == CHECKS_COUNTED;
    return 0;
  case SERVICE_COPY:
    return (long)memmove((void *)a[0], (void *)a[1], a[2]);
  case SERVICE_SET:
    return (long)memset((void *)a[0], (int)a[1], a[2]);
  case SERVICE_COUNT_EDGES:
    count_edges(a[0]);
    return 0;
  case SERVICE_GATE:
    return gate_answer(fuzzers_map, fuzzers_map ? block->options.map_size : 0);
  case SERVICE_CALL_STACK:
    return (long)call_stack((guest_word)a[0], (guest_word *)a[1], a[2]);
  case SERVICE_ARRIVE:
    arrive_by_signal((guest_word)a[0], (guest_word)a[1], (guest_word)a[2]);
    return 0;
  case SERVICE_TAKE_FAULT:
    return take_fault((struct fault *)a[0]);
  case SERVICE_WATCH_SITES:
    watching = (const u8 *)a[0];
    return 0;
  case SERVICE_HAS_SITES:
    return (long)site_count;
  case SERVICE_TAKE_SITE:
    return site_count ? (long)sites[--site_count] : 0;
  case SERVICE_LOG_BYTES:
    log_bytes((void *)a[0], (const u8 *)a[1], (const u8 *)a[2], (guest_word)a[3], a[4]);
    return 0;
  case SERVICE_HAS_UNTRANSLATED:
    return has_untranslated();
  case SERVICE_PRETRANSLATE:
    return (long)next_to_pretranslate();
  default:
    return (uptr)service < COUNT_OF(host_calls) ? raw_syscall(host_calls[service], a[0], a[1], a[2], a[3], a[4], a[5])
                                                : -1;
  }
}

static THREAD_LOCAL guest_word last_buffer, last_size;

void on_system_call(unsigned cpu, long number, u64 first, u64 second, u64 third) {
  (void)cpu;
  last_buffer = second;
  last_size = third;
  if (number == HYPERCALL) {
    registers_verify(first);
    long *words = in_host((guest_word)first);
    words[1] = serve(words[0], words + 1);
    words[0] = SERVED;
  } else if (number == GUEST_MMAP && (third & PROT_EXEC)) {
    modules_changed();
  } else if (number == GUEST_CLONE && (first & CLONE_THREAD) && has_threads) {
    *has_threads = true;
  }
}

// A static program's calls of libc do not pass through ours, so what it reads and writes is checked here.
void on_system_return(unsigned cpu, long number, long result) {
  (void)cpu;
  // With MSG_TRUNC, the result may be more than was asked for.
  uptr size = result == -EFAULT ? 1 : result > 0 ? smaller(result, last_size) : 0;
  for (uptr i = 0; checking && size && i < COUNT_OF(receiving_calls); i++)
    if (number == receiving_calls[i] || number == sending_calls[i])
      check_access(last_buffer, size, number == sending_calls[i] ? ACCESS_READ : ACCESS_WRITE, 0);
}

void on_exit_of_guest(void) {
  if (!pending_fault())
    return;
  print_text(
      "ERROR: AddressSanitizer: memory error on the heap, while the program blocked the signal that reports it\n");
  SYS(exit_group, block->options.asan.exitcode);
}
