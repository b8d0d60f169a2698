// What the inspecting variant records of the program's own code: comparisons for CmpLog, or else the blocks that run.
#include "emulator/plugin/plugin.h"

#include "child/comparisons/comparisons.h"

#include <string.h>

static u64 low_bytes(u64 value, uptr size) { return size < 8 ? value % (1ul << 8 * size) : value; }

static u64 value_of(struct side s, u64 loaded) {
  if (s.kind != SIDE_REGISTER)
    return s.kind == SIDE_LOADED ? loaded : s.constant;
  u64 value = read_register(s.number) >> s.right_shift, sign = s.is_signed ? 1ul << (8 * s.size - 1) : 0;
  return (s.size ? (low_bytes(value, s.size) ^ sign) - sign : value) << s.left_shift;
}

// The instruction is decoded again, which saves keeping a record of each.
static void log_instruction(void *pc_and_size, const void *operand) {
  struct range code = unpack_code(pc_and_size);
  struct comparison c = comparison_at(in_host(code.begin), code.end - code.begin);
  u64 loaded = 0;
  if (operand)
    memcpy(&loaded, operand, c.size);
  if (c.size)
    log_numbers((void *)code.begin, low_bytes(value_of(c.left, loaded), c.size),
                low_bytes(value_of(c.right, loaded), c.size), c.size, 0);
}

static void on_comparison(unsigned cpu, void *pc_and_size) {
  (void)cpu;
  NOTE_STATE();
  log_instruction(pc_and_size, 0);
}

static void before_loaded_comparison(unsigned cpu, void *unused) {
  (void)cpu, (void)unused;
  NOTE_STATE();
}

static void on_loaded_comparison(unsigned cpu, u32 info, u64 address, void *pc_and_size) {
  (void)cpu, (void)info;
  log_instruction(pc_and_size, in_host(address));
}

// Under releases 7 and 8 the parent has each instruction begin a block, so that registers can be read there.
static void watch_comparison(struct qemu_instruction *handle) {
  uptr pc = qemu_plugin_insn_vaddr(handle), size = qemu_plugin_insn_size(handle);
  struct comparison c = comparison_at(in_host(pc), size);
  void *data = pack_code(pc, size);
  if (c.size && c.left.kind == SIDE_LOADED) {
    qemu_plugin_register_vcpu_insn_exec_cb(handle, before_loaded_comparison, READS_NO_REGISTERS, 0);
    qemu_plugin_register_vcpu_mem_cb(handle, on_loaded_comparison, READS_REGISTERS, LOADS_AND_STORES, data);
  } else if (c.size) {
    qemu_plugin_register_vcpu_insn_exec_cb(handle, on_comparison, READS_REGISTERS, data);
  }
}

static void on_covered_block(unsigned cpu, void *record) {
  (void)cpu;
  u64 *set = (u64 *)edge_map, slots = (edge_mask + 1) / sizeof *set, first = scatter((u64)record);
  for (uptr i = 0; i < slots; i++) {
    u64 *slot = &set[(first + i) & (slots - 1)], found = __atomic_load_n(slot, __ATOMIC_RELAXED);
    if ((!found && __atomic_compare_exchange_n(slot, &found, (u64)record, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) ||
        found == (u64)record)
      return;
  }
  if (slots)
    fail("runs more blocks for one input than can be recorded: leave that input out");
}

void inspect(struct qemu_block *handle, struct place place, uptr size) {
  if (block->comparisons.header_size) {
    for (uptr i = 0; i < qemu_plugin_tb_n_insns(handle); i++)
      watch_comparison(qemu_plugin_tb_get_insn(handle, i));
  } else {
    u64 record = place.offset | size << BLOCK_SIZE_SHIFT | (u64)place.covered << BLOCK_FILE_SHIFT;
    qemu_plugin_register_vcpu_tb_exec_cb(handle, on_covered_block, READS_NO_REGISTERS, (void *)record);
  }
}
