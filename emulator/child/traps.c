// Redirects the guest's system calls to handle_call. QEMU has no Syscall User Dispatch, so the plugin reports each such
// instruction before it first runs, and that is replaced by a trap. From the trap on, all is as without an emulator.
#include "child/rewind/rewind.h"
#include "emulator/child/guest.h"

#include ARCH_SITES

static NOT_REWOUND struct traps {
  volatile u8 armed;
  uptr count;
  struct patch undoings[1024];
} *traps;

void rewind_reserve(void) {
  sites_reserve();
  traps = reserve_not_rewound(sizeof *traps);
}

static bool plant_traps(void) {
  for (u8 *site; (site = (u8 *)HYPER(SERVICE_TAKE_SITE, 0));) {
    // Code that the program has generated may be gone by the time the trap has to be.
    const struct mapping *code = mapping_at_snapshot((struct range){(uptr)site, (uptr)site + 1});
    if (!code || (code->protection & PROT_WRITE) || traps->count == COUNT_OF(traps->undoings))
      return false;
    struct patch trap = trap_for_call(site), undoing = trap;
    copy_bytes(undoing.bytes, site, trap.size);
    if (trap.size && !write_patch(trap))
      return false;
    if (trap.size)
      traps->undoings[traps->count++] = undoing;
  }
  return true;
}

static struct patch *find_trap(const u8 *site) {
  for (struct patch *p = traps->undoings; p < traps->undoings + traps->count; p++)
    if (p->at == site)
      return p;
  return 0;
}

HANDLER static void on_trap(int signal, siginfo_t *info, void *context) {
  if (info->si_code > 0 && resume_redirected(context))
    return;
  struct patch *trap = find_trap(trapped_call(context));
  if (info->si_code == SI_TKILL && HYPER(SERVICE_HAS_SITES, 0)) {
    if (!plant_traps())
      stop_rewinding(GIVE_UP_MAPPING);
  } else if (info->si_code <= 0 || !trap) { // the program's own
    die_of(signal);
  } else if (redirect_call(context)) {
    *trap = traps->undoings[--traps->count];
  }
}

void traps_install(void) { install_handler(host.trap_signal, on_trap, SA_NODEFER, 0); }

bool trap_arm(void) {
  traps_install();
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
    write_patch(traps->undoings[--traps->count]);
  if (remove_patches)
    unpatch_sites();
}
