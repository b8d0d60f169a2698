// The half of the gate that runs for each execution. It only reads the set of
// seen patterns: the parent adds to it after a clean check.
#include "child/gate/gate.h"

INLINE u64 mix(u64 hash, u64 value) {
  unsigned __int128 product = (unsigned __int128)(hash ^ value) * 0x9e3779b97f4a7c15;
  return (u64)product ^ (u64)(product >> 64);
}

// One bit for each of 64 edges that was hit.
INLINE u64 hits_in(const u8 *map) {
  const bytes16 *at = (const bytes16 *)map;
  if (LIKELY(!nonzero_bytes(at[0] | at[1] | at[2] | at[3])))
    return 0;
  u64 hits = 0;
  for (int i = 0; i < 4; i++)
    hits |= (u64)nonzero_bytes(at[i]) << 16 * i;
  return hits;
}

static bool seen_before(u64 pattern) {
  const u64 *ways = &block->seen_patterns[pattern % (SEEN_SLOTS / SEEN_WAYS) * SEEN_WAYS];
  for (int i = 0; i < SEEN_WAYS; i++)
    if (ways[i] == pattern)
      return true;
  return false;
}

u64 gate_extend(u64 pattern, const u8 *map, uptr size) {
  uptr at = 0;
  for (u64 hits; at + 64 <= size; at += 64)
    if ((hits = hits_in(map + at)))
      pattern = mix(mix(pattern, at), hits);
  for (; at < size; at++)
    if (map[at])
      pattern = mix(pattern, at);
  return mix(pattern, size);
}

bool gate_is_new(u64 pattern) {
  block->run.pattern = pattern | 1ul << 63; // 0 is an empty slot
  return !seen_before(block->run.pattern);
}

u32 gate_answer(const u8 *map, uptr size) {
  struct run_state *run = &block->run;
  u32 gate = block->request.gate;
  u64 pattern = 1;
  bool new_coverage = false;
  for (uptr at = 0; at < size; at += 64) {
    u64 hits = hits_in(map + at);
    if (!hits)
      continue;
    pattern = mix(mix(pattern, at), hits);
    for (; gate != GATE_PATTERN && hits; hits &= hits - 1) {
      uptr edge = at + __builtin_ctzl(hits);
      if (gate == GATE_COUNTS)
        pattern = mix(pattern, bucket_of(map[edge]));
      else
        new_coverage |= bucket_of(map[edge]) & ~block->seen_hits[edge];
    }
  }
  bool new_pattern = gate_is_new(pattern);
  if (gate == GATE_COVERAGE ? new_coverage : new_pattern)
    return ANSWER_NEW;
  run->random += 0xa0761d6478bd642f;
  return (u32)mix(run->random, run->random >> 29) < block->request.audit || block->request.audit == ~0u ? ANSWER_AUDIT
                                                                                                        : ANSWER_SEEN;
}

bool gate_knows_crash(u64 site, const u8 *map, uptr size) {
  const struct known_crashes *known = &block->crashes;
  if (known->sites[site % MAX_CRASH_SITES] != site)
    return false;
  uptr common = 0;
  for (uptr at = 0; at < size; at += 64) {
    for (u64 hits = hits_in(map + at); hits; hits &= hits - 1) {
      u8 bits = known->edges[at + __builtin_ctzl(hits)];
      if (!bits)
        return false;
      common += (bits & IN_EVERY_CRASH) != 0;
    }
  }
  return common == known->common;
}
