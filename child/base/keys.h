// Sets of findings that are to be passed over, by keys that the runtime computes and the parent hands back.
#pragma once

#include "child/base/base.h"

// The result is never 0, which marks a free slot.
INLINE u64 key_extend(u64 key, u64 next) {
  key = (key ^ next) * RULE_FACTOR;
  return (key ^ key >> 32) | 1ull << 63;
}

// Where libraries lie differs from process to process, but never within a page.
INLINE u64 key_of_code(u64 key, const uptr *pcs, uptr count) {
  for (uptr i = 0; i < count; i++)
    key = key_extend(key, pcs[i] % PAGE);
  return key;
}

// Takes a text's first line. That of a stock sanitizer's summary has the type of the bug and its place.
INLINE u64 key_of_line(const char *text) {
  u64 key = 0;
  while (*text && *text != '\n')
    key = key_extend(key, *text++);
  return key;
}

// The slot that has the key or would take it, or null.
INLINE u64 *key_slot(struct key_set *set, u64 key) {
  for (u64 i = 0; i < KEY_PROBES; i++) {
    u64 *slot = &set->slots[(key + i) % COUNT_OF(set->slots)];
    if (!*slot || *slot == key)
      return slot;
  }
  return 0;
}

INLINE bool key_is_in(struct key_set *set, u64 key) {
  u64 *slot = key_slot(set, key);
  return slot && *slot;
}

// Whether the parent has heard of a shallow finding, so that the program can go on in silence. If not, the caller
// reports it. While inputs are served that ends the run, and the parent decides whether the key is to be known.
INLINE bool shallow_is_known(u64 key) {
  u64 *slot = key_slot(&block->reports.passed, key);
  if (slot && *slot)
    return true;
  if (block->options.serve)
    block->run.shallow_key = key;
  else if (slot)
    *slot = key;
  return false;
}
