// What an emulated host needs from above. emulator/child defines it.
#pragma once

#include "child/abi/types.h"

// The plugin sets it at the first clone of a thread, whichever libc makes that.
extern volatile u8 guest_has_threads;
