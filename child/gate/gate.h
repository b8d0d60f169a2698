#pragma once

#include "child/base/base.h"

// Decides from the coverage map whether an input is to be passed on to the
// sanitizers, and leaves its pattern in the control block.
u32 gate_answer(const u8 *map, uptr size);
