// Joins the plugin to QEMU. All that differs between the versions of its interface stands here.
#include "emulator/plugin/plugin.h"

#include "child/comparisons/comparisons.h"

// Callbacks of older versions get the plugin's id before their other arguments.
#define FIRST_VERSION_WITHOUT_IDS 7

EXPORT int qemu_plugin_version = 1;

// QEMU reads the version when it has loaded the plugin, and refuses one outside its own range. The parent knows which.
__attribute__((constructor)) static void declare_version(void) {
  // Attaching closes the descriptor, which the guest needs too.
  long spare = SYS(dup, FD_BLOCK);
  block_attach();
  SYS(dup2, spare, FD_BLOCK);
  SYS(close, spare);
  if (block->guest.plugin_interface)
    qemu_plugin_version = (int)block->guest.plugin_interface;
}

static void on_translation_with_id(u64 plugin, struct qemu_block *code) {
  (void)plugin;
  on_translation(code);
}

static void on_system_call_with_id(u64 plugin, unsigned cpu, long number, u64 first, u64 second, u64 protection) {
  (void)plugin;
  on_system_call(cpu, number, first, second, protection);
}

static void on_system_return_with_id(u64 plugin, unsigned cpu, long number, long result) {
  (void)plugin;
  on_system_return(cpu, number, result);
}

static void on_exit_of_thread(void) {
  call_stack_release();
  registers_release();
}

EXPORT int qemu_plugin_install(u64 plugin) {
  translations_start();
  comparisons_attach();
  bool ids = qemu_plugin_version < FIRST_VERSION_WITHOUT_IDS;
  qemu_plugin_register_vcpu_tb_trans_cb(plugin, ids ? (void *)on_translation_with_id : (void *)on_translation, 0);
  qemu_plugin_register_vcpu_syscall_cb(plugin, ids ? (void *)on_system_call_with_id : (void *)on_system_call, 0);
  if (*block->guest.path)
    qemu_plugin_register_vcpu_syscall_ret_cb(plugin, ids ? (void *)on_system_return_with_id : (void *)on_system_return,
                                             0);
  qemu_plugin_register_vcpu_exit_cb(plugin, (void *)on_exit_of_thread, 0);
  qemu_plugin_register_atexit_cb(plugin, (void *)on_exit_of_guest, 0);
  return 0;
}
