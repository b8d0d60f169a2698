// What rewinding needs from above.
#pragma once

#include "child/abi/types.h"

// The trap, which sends the program's system calls to redirect_call. child/compiled/rewound/trap.c or
// emulator/child/traps.c defines it. A child can be rewound for as long as it is armed.
bool trap_arm(void);
bool trap_arm_thread(void);
bool trap_is_armed(void);
void trap_disarm(bool remove_patches);

// child/start defines this: runtime_snapshot, for the late snapshot.
void runtime_snapshot_again(void);
