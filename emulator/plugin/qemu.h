// The little that we use of QEMU's plugin interface, versions 1 to 7. Debian ships no header for it.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct qemu_block;
struct qemu_instruction;

enum { READS_NO_REGISTERS = 0, READS_REGISTERS = 1, LOADS_AND_STORES = 3 };

typedef void access_callback(unsigned cpu, uint32_t info, uint64_t address, void *data);

// The arguments of these five callbacks depend on the version. Before version 7, only the last function reads its data.
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t plugin, void *callback, void *data);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t plugin, void *callback, void *data);
void qemu_plugin_register_vcpu_syscall_ret_cb(uint64_t plugin, void *callback, void *data);
void qemu_plugin_register_vcpu_exit_cb(uint64_t plugin, void *callback, void *data);
void qemu_plugin_register_atexit_cb(uint64_t plugin, void *callback, void *data);

void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_block *, void (*)(unsigned cpu, void *data), int flags,
                                          void *data);
void qemu_plugin_register_vcpu_insn_exec_cb(struct qemu_instruction *, void (*)(unsigned cpu, void *data), int flags,
                                            void *data);
void qemu_plugin_register_vcpu_mem_cb(struct qemu_instruction *, access_callback *, int flags, int kinds, void *data);

uint64_t qemu_plugin_tb_vaddr(const struct qemu_block *);
size_t qemu_plugin_tb_n_insns(const struct qemu_block *);
struct qemu_instruction *qemu_plugin_tb_get_insn(const struct qemu_block *, size_t index);
uint64_t qemu_plugin_insn_vaddr(const struct qemu_instruction *);
void *qemu_plugin_insn_haddr(const struct qemu_instruction *);
size_t qemu_plugin_insn_size(const struct qemu_instruction *);
unsigned qemu_plugin_mem_size_shift(uint32_t info);
bool qemu_plugin_mem_is_store(uint32_t info);

// Registers come with version 2, in the arrays of glib, which QEMU has loaded. Both structs go on after these fields.
struct glib_array {
  uint8_t *data;
  unsigned length;
};
struct qemu_register {
  void *handle;
  const char *name;
};
__attribute__((weak)) struct glib_array *qemu_plugin_get_registers(void);
__attribute__((weak)) void qemu_plugin_read_register(void *handle, struct glib_array *bytes);
unsigned g_array_get_element_size(struct glib_array *);
void g_array_unref(struct glib_array *);
struct glib_array *g_byte_array_new(void);
struct glib_array *g_byte_array_set_size(struct glib_array *, unsigned length);
void g_byte_array_unref(struct glib_array *);
