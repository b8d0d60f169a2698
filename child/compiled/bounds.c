// Decides whether an access that has left its array is a bug. clangplug/pass/bounds makes the inline tests.
#include "child/base/keys.h"
#include "child/compiled/compiled.h"

#define ORIGIN_PROBES 8
#define LONGEST_TEXT MIB(1)

// The arrays from which the program has taken the distance to something else. An index may lead from those to anywhere.
// Their addresses are inverted, or they would keep a leaked block reachable.
static uptr origins[256];
// Heap blocks and fake frames have ever new addresses. Those that find no slot set the bit of their name, which then
// stands for every array of that name.
static u8 origin_names[256];

// The slot that has the array or would take it, or null.
static uptr *origin_slot(uptr begin) {
  for (uptr i = 0; i < ORIGIN_PROBES; i++) {
    uptr *slot = &origins[((begin * RULE_FACTOR >> 56) + i) % COUNT_OF(origins)];
    if (!*slot || *slot == ~begin)
      return slot;
  }
  return 0;
}

static uptr name_bit(const struct array_site *site) {
  return key_of_line((const char *)site->name) % (8 * sizeof origin_names);
}

static void note_origin(uptr begin, const struct array_site *site) {
  uptr *slot = origin_slot(begin);
  if (slot) {
    *slot = ~begin;
    return;
  }
  uptr bit = name_bit(site);
  __atomic_fetch_or(&origin_names[bit / 8], 1 << bit % 8, __ATOMIC_RELAXED);
}

static bool is_origin(uptr begin, const struct array_site *site) {
  const uptr *slot = origin_slot(begin);
  if (slot)
    return *slot;
  uptr bit = name_bit(site);
  return origin_names[bit / 8] >> bit % 8 & 1;
}

// A declaration may give another size than the definition, or stand for a symbol of the linker's, which has none.
static uptr defined_size(uptr begin) {
  static THREAD_LOCAL struct range last;
  if (last.begin != begin) {
    struct range global = global_around(begin);
    last = (struct range){begin, global.begin == begin ? global.end : USER_END};
  }
  return last.end - begin;
}

// A call has touched the string already, so it can be read as far as the first redzone.
static uptr text_extent(uptr text, uptr unit) {
  uptr size = 0;
  while (size < LONGEST_TEXT && (unit == 1 ? *(u8 *)(text + size) : *(u32 *)(text + size)))
    size += unit;
  return size + unit;
}

// Whether the access's own check reports it, or the processor does. Its report is then the one that stock ASan gives.
static bool is_seen_anyway(uptr address, uptr width) {
  return !readable(round_down(address, GRANULE)) || store_first_bad(address, address + width);
}

__attribute__((noinline)) static void judge_overrun(uptr address, uptr offset, uptr length, uptr size,
                                                    const struct array_site *site, u32 how, const char *function) {
  uptr begin = address - offset;
  if (how & BOUND_ORIGIN) {
    note_origin(begin, site);
    return;
  }
  if (site->kind == ARRAY_DECLARED)
    size = defined_size(begin);
  if ((offset <= size && length <= size - offset) || (function && !length))
    return;
  if (site->kind == ARRAY_CONTAINER && !block->options.asan.detect_container_overflow)
    return;
  uptr bad_offset = offset < size ? size : offset;
  bool is_in_struct =
      site->kind == ARRAY_FIELD && bad_offset + site->before < (uptr)site->before + site->size + site->after;
  if (!is_in_struct && site->kind != ARRAY_CONTAINER && (how & BOUND_DISTANT || is_origin(begin, site)))
    return;
  uptr width = function ? length : larger(how >> BOUND_WIDTH_SHIFT, 1);
  if (!(how & BOUND_NO_ADDRESS) && is_seen_anyway(address, width))
    return;
  report((struct bug_info){BUG_ACCESS, how & BOUND_WRITE ? ACCESS_WRITE : ACCESS_READ,
                           how & BOUND_NO_ADDRESS ? address : begin + bad_offset, width, .other = address,
                           .function = function, .recoverable = function || how & BOUND_RECOVER, .array = site,
                           .array_offset = bad_offset, .array_size = site->kind == ARRAY_FIELD ? site->size : size});
}

EXPORT void __sanshift_for_overrun(uptr address, uptr offset, uptr length, uptr size, const struct array_site *site,
                                   u32 how, const char *function) {
  if (!checks_bounds || !site)
    return;
  if (how & BOUND_TEXT && length) {
    uptr unit = length;
    length = text_extent(address, unit);
    // A full field may be ended on purpose by a zero in the next one.
    if (offset <= size && length - (how & BOUND_WRITE ? 0 : unit) <= size - offset)
      return;
  }
  judge_overrun(address, offset, length, size, site, how, function);
}

KEEPS_REGISTERS EXPORT void __sanshift_overrun(uptr address, uptr offset, uptr length, uptr size,
                                               const struct array_site *site, u32 how, const char *function) {
  __sanshift_for_overrun(address, offset, length, size, site, how, function);
}
