// A rewinding child watches its own system calls, notes their effects, and at exit undoes them and restores the pages
// that it wrote. README.md has the design. Other modules include only this header.
#pragma once

#include "child/libc/libc.h"
#include "child/rewind/hooks.h"
#include "child/server/server.h"

#include <signal.h>

// rewind.c
// Gives up, for a GIVE_UP_* reason. The child finishes the input as an ordinary process, and exits.
void stop_rewinding(u32 reason);

// sites.c: the places in the program's code that make system calls.
void sites_reserve(void);
// Sends a trapped call on to handle_call. Returns whether the site has been patched, and will not trap again.
bool redirect_call(ucontext_t *context);
void unpatch_sites(void);

// pages.c
struct mapping {
  struct range range;
  int protection;
  bool shared;
};
// The first mapping of the snapshot that overlaps the range, or null.
const struct mapping *mapping_at_snapshot(struct range r);
// Learns which pages of the snapshot have been written. False if this child cannot tell.
bool pages_survey(void);
// Each of those, or 0 after the last.
uptr page_written(uptr index);

// journal.c
// Whether unmapping the range would only be pretended, so that its metadata has to stay.
bool stays_mapped(struct range r);
