// Lets MemorySanitizer see what uninstrumented code has written. Every bit that it holds to be
// uninitialised is given the value that it has in the fill. A byte that differs when it
// is read has therefore been written behind MSan's back, and is unpoisoned.
#include "child/replace/replace.h"
#include "child/stock/stock.h"

#define MEMORY_SHADOW 0x500000000000ul
#define SHADOW_TO_ORIGIN 0x100000000000ul
#define ORIGINS (1u << 20)
#define SITES 4096
#define WIDEST_LOAD 64

void __msan_unpoison(const void *begin, uptr size);
void __msan_allocated_memory(const void *begin, uptr size);
void __msan_set_origin(const void *begin, uptr size, u32 origin);
long __real___msan_test_shadow(const void *begin, uptr size);
uptr __sanitizer_get_allocated_size(const void *pointer);
int __sanitizer_get_ownership(const void *pointer);
int __sanitizer_install_malloc_and_free_hooks(void (*on_malloc)(void *, uptr), void (*on_free)(void *));

static bool fill_known;
static u8 fill_byte;
// Another run recognises a read by its site, and by how often that site has run. Neither depends on where things are
// mapped.
static THREAD_LOCAL u32 turns[SITES];

INLINE u8 *poison_of(const void *address) { return (u8 *)((uptr)address ^ MEMORY_SHADOW); }

INLINE u32 origin_of(const void *address) { return *(u32 *)round_down((uptr)poison_of(address) + SHADOW_TO_ORIGIN, 4); }

// MSan looks for this in the executable, whose own code may have been compiled without it.
REPLACEABLE const int __msan_track_origins = 1;

// What the program has poisoned by hand keeps its bytes, and so does all that is copied or computed from that.
static u8 hand_origins[ORIGINS / 8];

INLINE bool is_poisoned_by_hand(const void *address) {
  u32 origin = origin_of(address) % ORIGINS;
  return hand_origins[origin / 8] >> origin % 8 & 1;
}

static bool has_poison(const void *begin, uptr size) {
  const u8 *at = poison_of(begin), *end = at + size;
  for (; at + 16 <= end; at += 16)
    if (nonzero_bytes(*(const bytes16 *)at))
      return true;
  while (at < end && !*at)
    at++;
  return at < end;
}

static void refill(void *begin, uptr size) {
  u8 *bytes = begin, fill = fill_byte;
  const u8 *poison = poison_of(begin);
  if (fill && has_poison(begin, size))
    for (uptr i = 0; i < size; i++)
      if (poison[i] && !is_poisoned_by_hand(bytes + i))
        bytes[i] = (bytes[i] & ~poison[i]) | (fill & poison[i]);
}

static void on_free(void *pointer) { (void)pointer; }

// A library's constructors run before ours.
__attribute__((constructor(101))) static void learn_fill(void) {
  if (fill_known)
    return;
  fill_known = true;
  block_attach();
  fill_byte = mailbox->fill;
  __sanitizer_install_malloc_and_free_hooks(refill, on_free);
}

// The code before the snapshot cannot be run again with another fill, so nothing is suspected there.
INLINE bool is_starting(void) { return block->options.serve && !stock_has_snapshot; }
INLINE bool suspects_nothing(void) { return is_starting() || block->request.fill_stage == FILL_SURVEY; }

// Looks a byte's read up among those that the survey has seen to be of written bytes, or adds it.
static bool is_known_written(u64 read, bool add) {
  bool found = true;
  for (int i = 0; i < 2; i++) {
    read = (read ^ read >> 31) * RULE_FACTOR;
    u8 *at = &block->written_reads[(read >> 32) % WRITTEN_READ_BITS / 8], bit = 1 << (read >> 32) % 8;
    found &= (*at & bit) != 0;
    if (add)
      __atomic_or_fetch(at, bit, __ATOMIC_RELAXED);
  }
  return found;
}

// Returns whether some of the bytes are still uninitialised.
static bool unpoison_written(const u8 *bytes, uptr size, uptr pc) {
  u64 read = (u64)(pc % SITES) << 32 | ++turns[pc % SITES];
  if (LIKELY(!has_poison(bytes, size)))
    return false;
  learn_fill();
  if (!fill_byte)
    return false;
  u8 *poison = poison_of(bytes);
  u32 stage = is_starting() ? FILL_SUSPECT : block->request.fill_stage;
  bool remains = false;
  for (uptr i = 0; i < size; i++) {
    if (!poison[i])
      continue;
    u64 key = read * RULE_FACTOR + i;
    bool written = ((bytes[i] ^ fill_byte) & poison[i]) && !is_poisoned_by_hand(bytes + i);
    if (written && stage == FILL_SURVEY)
      is_known_written(key, true);
    if (written || (stage == FILL_REVIEW && is_known_written(key, false)))
      poison[i] = 0;
    else
      remains = true;
  }
  return remains;
}

// The pass has each load take its address from here. A run that suspects nothing loads from a clean
// copy, since poison that it carried on would have a written byte's consequences overwritten by the fill.
EXPORT const void *__sanshift_for_load(const void *address, uptr size) {
  static THREAD_LOCAL _Alignas(WIDEST_LOAD) u8 copy[WIDEST_LOAD];
  if (LIKELY(!unpoison_written(address, size, (uptr)__builtin_return_address(0))) || !suspects_nothing())
    return address;
  if (size > sizeof copy) {
    __msan_unpoison(address, size);
    return address;
  }
  copy_bytes(copy, address, size);
  __msan_unpoison(copy, size);
  return copy;
}

// The pass inserts a call of this after whatever may poison memory.
EXPORT void __sanshift_for_poison(void *begin, uptr size) {
  learn_fill();
  refill(begin, size);
}

// The same after __msan_poison and its kin. The origin is that of an allocation at this place.
EXPORT void __sanshift_for_hand_poison(void *begin, uptr size) {
  u32 sample = 0;
  __msan_allocated_memory(&sample, sizeof sample);
  u32 origin = origin_of(&sample);
  __msan_unpoison(&sample, sizeof sample);
  __atomic_or_fetch(&hand_origins[origin % ORIGINS / 8], 1 << origin % 8, __ATOMIC_RELAXED);
  __msan_set_origin(begin, size, origin);
}

// MSan's interceptors test their arguments by this.
EXPORT long __wrap___msan_test_shadow(const void *begin, uptr size) {
  if (fill_known && unpoison_written(begin, size, (uptr)__builtin_return_address(0)) && suspects_nothing())
    return -1;
  return __real___msan_test_shadow(begin, size);
}

// MSan calls no hook for a block that grows in place.
REPLACE(void *, realloc, (void *old, uptr size)) {
  uptr kept = fill_byte && old && __sanitizer_get_ownership(old) ? __sanitizer_get_allocated_size(old) : size;
  u8 *pointer = REAL(realloc)(old, size);
  if (pointer == old && size > kept)
    refill(pointer + kept, size - kept);
  return pointer;
}
