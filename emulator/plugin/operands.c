// Newer QEMUs make some accesses, such as those of a long double, without telling a plugin.
// They let it read registers, though, so the address is worked out before the instruction runs.
#include "emulator/plugin/plugin.h"

#include ARCH_DECODE

#include <string.h>

static THREAD_LOCAL void *handles[COUNT_OF(register_names)];
static THREAD_LOCAL bool has_handles;

// QEMU answers this only on a thread that runs the guest.
static void find_registers(void) {
  struct glib_array *all = qemu_plugin_get_registers();
  uptr stride = g_array_get_element_size(all), found = 0;
  for (uptr i = 0; i < all->length; i++) {
    const struct qemu_register *r = (void *)(all->data + i * stride);
    for (uptr number = 0; number < COUNT_OF(register_names); number++)
      if (strcmp(r->name, register_names[number]) == 0)
        handles[number] = r->handle, found++;
  }
  g_array_unref(all);
  if (found != COUNT_OF(register_names))
    fail("cannot find the guest's registers under this QEMU: name another in SANSHIFT_QEMU");
  has_handles = true;
}

static uptr read_register(int number) {
  uptr value = 0;
  if (number == NO_REGISTER)
    return 0;
  if (!has_handles)
    find_registers();
  struct glib_array *bytes = g_byte_array_new();
  qemu_plugin_read_register(handles[number], bytes);
  if (bytes->length != sizeof value)
    fail("cannot read the guest's registers under this QEMU: name another in SANSHIFT_QEMU");
  memcpy(&value, bytes->data, sizeof value);
  g_byte_array_unref(bytes);
  return value;
}

static void on_unreported_access(unsigned cpu, void *pc) {
  (void)cpu;
  struct operand o = unreported_operand(pc);
  uptr address = read_register(o.base) + read_register(o.index) * o.scale + o.displacement;
  check_access(address, o.size, o.is_written ? ACCESS_WRITE : ACCESS_READ, pc);
}

bool check_if_unreported(struct qemu_instruction *handle, uptr pc) {
  if (!qemu_plugin_read_register || !unreported_operand((const u8 *)pc).size)
    return false;
  qemu_plugin_register_vcpu_insn_exec_cb(handle, on_unreported_access, READS_REGISTERS, (void *)pc);
  return true;
}
