// Reads the guest's registers. From release 9 on QEMU has a call for that. In releases 7 and 8 they are taken from its
// record of the processor, which is up to date only as a block begins.
#include "emulator/plugin/plugin.h"

#include <string.h>

THREAD_LOCAL const u8 *emulator_state;

static THREAD_LOCAL void *handles[COUNT_OF(register_names)];
static THREAD_LOCAL struct glib_array *bytes;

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
  bytes = g_byte_array_new();
}

_Noreturn static void fail_to_read(void) {
  fail("cannot read the guest's registers under this QEMU: name another in SANSHIFT_QEMU");
}

uptr read_register(int number) {
  guest_word value = 0;
  if (number == NO_REGISTER)
    return 0;
  if (!qemu_plugin_read_register)
    return ((const guest_word *)(emulator_state + REGISTERS_IN_STATE))[number];
  if (!bytes)
    find_registers();
  g_byte_array_set_size(bytes, 0);
  qemu_plugin_read_register(handles[number], bytes);
  if (bytes->length != sizeof value)
    fail_to_read();
  memcpy(&value, bytes->data, sizeof value);
  return value;
}

void registers_release(void) {
  if (bytes)
    g_byte_array_unref(bytes);
  bytes = 0;
}

void registers_verify(guest_word first_argument) {
  if (!qemu_plugin_read_register && emulator_state && read_register(FIRST_ARGUMENT) != first_argument)
    fail_to_read();
}
