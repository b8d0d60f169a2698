// Reading the shadow, for the store and for the emulator's plugin.
#pragma once

#include "child/base/base.h"

INLINE u8 *shadow_of(uptr address) { return (u8 *)((address >> 3) + SHADOW_OFFSET); }

// Clang 16 would restore the register that holds the result, too.
#if __clang_major__ > 16
#define CHEAP_TO_CALL KEEPS_REGISTERS
#else
#define CHEAP_TO_CALL COLD
#endif

INLINE bool any_nonzero_of_64(const u8 *at) {
  typedef u8 sixteen __attribute__((vector_size(16), aligned(1), may_alias));
  const sixteen *parts = (const sixteen *)at, all = parts[0] | parts[1] | parts[2] | parts[3];
  return any_nonzero((const u8 *)&all);
}

// The first granule of [at, last) with any poison, or else `last`.
CHEAP_TO_CALL __attribute__((noinline, unused)) static const u8 *first_poisoned(const u8 *at, const u8 *last) {
  for (; at + 64 <= last; at += 64)
    if (any_nonzero_of_64(at))
      break;
  for (; at + 16 <= last; at += 16)
    if (any_nonzero(at))
      break;
  while (at < last && !*at)
    at++;
  return at;
}

// The first poisoned byte of a range that is not empty, or 0.
INLINE uptr shadow_first_bad(uptr begin, uptr end) {
  const u8 *first = shadow_of(begin), *last = shadow_of(end - 1), *at = last;
  uptr whole = last - first;
  u64 word;
  __builtin_memcpy(&word, first, sizeof word);
  if (UNLIKELY(whole >= 8 || (word & ((1ull << 8 * whole) - 1))))
    at = first_poisoned(first, last);
  signed char byte = (signed char)*at;
  if (LIKELY(at == last && (!byte || byte > (signed char)((end - 1) % GRANULE))))
    return 0;
  return larger(begin, ((uptr)at - SHADOW_OFFSET) * GRANULE + (byte > 0 ? byte : 0));
}
