// Diverts the guest's system calls to handle_call. QEMU has no Syscall User
// Dispatch, so the plugin names each `syscall` instruction before it first runs,
// and that is replaced by a trap. From the trap on, all is as without an emulator.
#include "child/rewind/rewind.h"

#include ARCH_SITES

static struct traps {
  volatile u8 armed;
  uptr count;
  u8 *sites[1024];
} *traps;

void rewind_reserve(void) {
  sites_reserve();
  traps = reserve_kept(sizeof *traps);
}

static bool holds_bytes(const u8 *site, const char *bytes) {
  return site[0] == (u8)bytes[0] && site[1] == (u8)bytes[1];
}

static bool plant_traps(void) {
  for (u8 *site; (site = (u8 *)HYPER(SERVICE_TAKE_SITE, 0));) {
    // Code that the program has generated may be gone by the time the trap has to be.
    const struct mapping *code = mapping_at_snapshot((struct range){(uptr)site, (uptr)site + SYSCALL_SIZE});
    if (!code || (code->protection & PROT_WRITE) || traps->count == COUNT_OF(traps->sites))
      return false;
    if (holds_bytes(site, SYSCALL_BYTES)) {
      if (!write_code(site, TRAP_BYTES, SYSCALL_SIZE))
        return false;
      traps->sites[traps->count++] = site;
    }
  }
  return true;
}

static u8 **find_trap(const u8 *site) {
  for (u8 **at = traps->sites; at < traps->sites + traps->count; at++)
    if (*at == site)
      return at;
  return 0;
}

HANDLER static void on_trap(int signal, siginfo_t *info, void *context) {
  u8 *site = (u8 *)context_pc(context) - SYSCALL_SIZE, **trap = find_trap(site);
  if (info->si_code == SI_TKILL && HYPER(SERVICE_HAS_SITES, 0)) {
    if (!plant_traps())
      stop_rewinding(SPENT_MAPPING);
  } else if (info->si_code <= 0 || !trap) { // the program's own
    die_of(signal);
  } else if (divert_call(context)) {
    *trap = traps->sites[--traps->count];
  }
}

bool trap_arm(void) {
  install_handler(host.trap_signal, on_trap, SA_NODEFER, 0);
  traps->armed = true;
  HYPER(SERVICE_WATCH_SITES, &traps->armed);
  if (!plant_traps())
    trap_disarm(true);
  return traps->armed;
}

bool trap_arm_thread(void) { return false; }
bool trap_is_armed(void) { return traps->armed; }

void trap_disarm(bool remove_patches) {
  traps->armed = false;
  while (traps->count)
    write_code(traps->sites[--traps->count], SYSCALL_BYTES, SYSCALL_SIZE);
  if (remove_patches)
    unpatch_sites();
}
