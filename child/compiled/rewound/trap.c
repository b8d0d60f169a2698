// Redirects the program's system calls to handle_call. Syscall User Dispatch traps every call from outside the runtime.
#include "child/rewind/rewind.h"

#include <sys/prctl.h>

#define USER_DISPATCH_CODE 2

static NOT_REWOUND volatile u8 *selector;

void rewind_reserve(void) {
  sites_reserve();
  selector = reserve_not_rewound(sizeof *selector);
}

static void on_trap(int signal, siginfo_t *info, void *context) {
  if (info->si_code == USER_DISPATCH_CODE)
    redirect_call(context);
  else // sent by someone, and deadly as ever
    die_of(signal);
}

bool trap_arm_thread(void) {
  struct range ours = runtime_code();
  return !SYS(prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, ours.begin, ours.end - ours.begin, selector);
}

bool trap_arm(void) {
  if (!trap_arm_thread())
    return false;
  install_handler(SIGSYS, on_trap, SA_NODEFER, 0);
  *selector = SYSCALL_DISPATCH_FILTER_BLOCK;
  return true;
}

bool trap_is_armed(void) { return selector && *selector == SYSCALL_DISPATCH_FILTER_BLOCK; }

void trap_disarm(bool remove_patches) {
  *selector = SYSCALL_DISPATCH_FILTER_ALLOW;
  if (remove_patches)
    unpatch_sites();
}
