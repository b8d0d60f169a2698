#pragma once

#include "child/base/base.h"

// The classes of hit counts, one bit each, as AFL and libFuzzer have them: 1, 2, 3, and from 4, 8, 16, 32 and 128 on.
INLINE u8 bucket_of(u8 count) {
  return count < 4 ? 1 << (count - 1) : count < 32 ? 2 << (31 - __builtin_clz(count)) : count < 128 ? 64 : 128;
}

// Decides from the coverage map whether an input is to be passed on to the
// sanitizers, and leaves its pattern in the control block.
u32 gate_answer(const u8 *map, uptr size);
// For a map that comes in pieces of any size. The first adds a piece to a pattern, and the second tells whether a
// finished pattern has not been seen before.
u64 gate_extend(u64 pattern, const u8 *map, uptr size);
bool gate_is_new(u64 pattern);
// Whether a crash is a duplicate: see KnownCrashes in internal/abi.
bool gate_knows_crash(u64 site, const u8 *map, uptr size);
