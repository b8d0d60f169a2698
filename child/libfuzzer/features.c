// A feature is an edge with its class of hit counts, or a depth of the stack. libFuzzer looks each one up after every
// input, which takes longer than most harnesses do. Yet a feature that it has seen 255 times is not new, and no longer
// counts as rare in its schedule. Those are hidden from it, 32 counters at a time.
#include "child/gate/gate.h"
#include "child/libfuzzer/libfuzzer.h"

#define COMMON_AFTER 255
#define HIT_CLASSES 8
// libFuzzer replaces an input by a smaller one that has all of its features, so some inputs have to show the common
// ones too. This is coprime to the five mutations that it makes in a row.
#define WHOLE_EVERY 8

// As many as libFuzzer takes. An executable or a library has one range of counters.
static struct counted_module {
  u8 *counters;
  uptr size;
  u8 *common; // for each counter, a bit for each class that is hidden
  u8 (*sightings)[HIT_CLASSES];
} counted[4096], *counted_end = counted;

static u8 depth_sightings[64 * 8];
static bool hides;

void OF_LIBFUZZER(__sanitizer_cov_8bit_counters_init)(uptr begin, uptr end);

EXPORT void __sanitizer_cov_8bit_counters_init(uptr begin, uptr end) {
  bool is_new = begin < end && (counted_end == counted || (uptr)counted_end[-1].counters != begin);
  if (is_new && counted_end < counted + COUNT_OF(counted)) {
    u8 *records = reserve(0, (1 + HIT_CLASSES) * (end - begin), PROT_READ | PROT_WRITE);
    *counted_end++ = (struct counted_module){(u8 *)begin, end - begin, records, (void *)(records + (end - begin))};
  }
  OF_LIBFUZZER(__sanitizer_cov_8bit_counters_init)(begin, end);
}

u64 features_pattern(void) {
  u64 pattern = 1;
  for (const struct counted_module *m = counted; m < counted_end; m++)
    pattern = gate_extend(pattern, m->counters, m->size);
  return pattern;
}

uptr features_count_edges(void) {
  uptr edges = 0;
  for (const struct counted_module *m = counted; m < counted_end; m++)
    for (uptr i = 0; i < m->size; i++)
      edges += m->counters[i] != 0;
  return edges;
}

void features_clear(void) {
  for (const struct counted_module *m = counted; m < counted_end; m++)
    fast_set(m->counters, 0, m->size);
}

void features_start_hiding(void) { hides = HAS_WIDE_VECTORS(); }

// Returns whether the counter is still to be shown.
INLINE bool sight_counter(const struct counted_module *m, uptr i) {
  u8 bucket = bucket_of(m->counters[i]);
  if (m->common[i] & bucket) {
    m->counters[i] = 0;
    return false;
  }
  if (++m->sightings[i][__builtin_ctz(bucket)] == COMMON_AFTER)
    m->common[i] |= bucket;
  return true;
}

// Clears the counters that show a common feature, and returns whether any is left.
WITH_WIDE_VECTORS static bool hide_counters(const struct counted_module *module) {
  const struct counted_module m = *module;
  bool any = false;
  uptr at = 0;
  for (; at + sizeof(bytes32) <= m.size; at += sizeof(bytes32)) {
    bytes32 hits = *(bytes32 *)(m.counters + at);
    // The bit of a count's class, by the count's low and high four bits. The larger of the two is the right one.
    bytes32 by_low = LOOK_UP_32(hits & 15, 0, 1, 2, 4, 8, 8, 8, 8, 16, 16, 16, 16, 16, 16, 16, 16);
    bytes32 by_high = LOOK_UP_32(hits >> 4, 0, 32, 64, 64, 64, 64, 64, 64, 128, 128, 128, 128, 128, 128, 128, 128);
    bytes32 is_shown = (bytes32)((__builtin_elementwise_max(by_low, by_high) & ~*(bytes32 *)(m.common + at)) != 0);
    *(bytes32 *)(m.counters + at) = hits & is_shown;
    for (u32 shown = TOP_BITS_32(is_shown); UNLIKELY(shown); shown &= shown - 1)
      any |= sight_counter(&m, at + __builtin_ctz(shown));
  }
  for (; at < m.size; at++)
    any |= m.counters[at] && sight_counter(&m, at);
  return any;
}

// libFuzzer tells depths apart by their four leading bits, in words.
static bool sight_depth(uptr bytes) {
  uptr words = bytes / sizeof(uptr), shift = words < 16 ? 0 : 60 - __builtin_clzl(words);
  u8 *sightings = &depth_sightings[8 * shift + (words >> shift)];
  bool is_rare = *sightings < COMMON_AFTER;
  *sightings += is_rare;
  return is_rare;
}

bool features_hide_common(uptr stack_depth) {
  static uptr inputs;
  if (!hides || ++inputs % WHOLE_EVERY == 0)
    return true;
  bool any = sight_depth(stack_depth);
  for (const struct counted_module *m = counted; m < counted_end; m++)
    any |= hide_counters(m);
  return any;
}
