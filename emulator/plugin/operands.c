// Newer QEMUs make some accesses, such as those of a long double, without telling a plugin.
// They let it read registers, though, so the address is worked out before the instruction runs.
#include "emulator/plugin/plugin.h"

static void on_unreported_access(unsigned cpu, void *pc) {
  (void)cpu;
  struct operand o = unreported_operand(in_host((uptr)pc));
  uptr address = read_register(o.base) + read_register(o.index) * o.scale + o.displacement;
  check_access(address, o.size, o.is_written ? ACCESS_WRITE : ACCESS_READ, pc);
}

bool check_if_unreported(struct qemu_instruction *handle, uptr pc) {
  if (!qemu_plugin_read_register || !unreported_operand(in_host(pc)).size)
    return false;
  qemu_plugin_register_vcpu_insn_exec_cb(handle, on_unreported_access, READS_REGISTERS, (void *)pc);
  return true;
}
