// A program that has its own allocator, or its own libc, jumps from those functions to ours.
#include "emulator/child/guest.h"

#include ARCH_SITES

#include <dlfcn.h>

static struct trapped {
  u8 *function;
  uptr ours;
} trapped[MAX_OWN_FUNCTIONS];
static uptr trapped_count;

// The program's own comes first in any search by the plain name.
static void *our_function(const u8 *name) {
  u8 alias[64];
  copy_text(copy_text(alias, sizeof alias, "__interceptor_"), sizeof block->guest.own_functions->name,
            (const char *)name);
  return dlsym(RTLD_DEFAULT, (char *)alias);
}

void redirect_functions(uptr bias) {
  const struct own_function *all = block->guest.own_functions;
  for (const struct own_function *d = all; d < all + MAX_OWN_FUNCTIONS && d->address; d++) {
    u8 *function = (u8 *)(bias + (uptr)d->address), *ours = our_function(d->name);
    struct patch p = d->chooses ? far_return(function, ours) : far_jump(function, ours);
    if (p.size > d->room && d->chooses) // what it chooses is checked like the rest of libc
      continue;
    if (p.size > d->room) {
      p = trap_for_function(function);
      trapped[trapped_count++] = (struct trapped){function, (uptr)ours};
      traps_functions = true;
      traps_install();
    }
    if (!ours || !write_patch(p))
      fail("cannot take the place of the program's allocator: allow it to change its own code");
  }
}

bool resume_redirected(ucontext_t *context) {
  for (const struct trapped *t = trapped; t < trapped + trapped_count; t++) {
    if (t->function == trapped_function(context)) {
      context_jump(context, t->ours);
      return true;
    }
  }
  return false;
}
