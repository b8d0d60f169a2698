// The shadow store: ASan's encoding at ASan's offset. The window keeps the
// image, stack and heap close together, so an execution touches few of the
// shadow's pages and page tables.
//
// Under an emulator only the heap has a shadow.
#include "minshadow/child/shadow.h"
#include "child/heap/heap.h"

// Shadow that is cleared in larger pieces goes back to the kernel.
#define RELEASE_SIZE KIB(64)

const struct store_traits store_traits = {.windowed = true, .first_commit = MIB(4)};

static struct range window_shadow;
static const struct range high_shadow = {(HIGH_MEMORY >> 3) + SHADOW_OFFSET, (USER_END >> 3) + SHADOW_OFFSET};
static struct range window_heap;

INLINE bool has_shadow(uptr address) { return !host.checks_heap_only || holds(window_heap, address); }

void store_start(struct range heap) {
  window_heap = heap;
  if (host.checks_heap_only) {
    window_shadow = (struct range){(uptr)shadow_of(heap.begin), (uptr)shadow_of(heap.end) + PAGE};
    reserve(window_shadow.begin, window_shadow.end - window_shadow.begin, PROT_READ | PROT_WRITE);
    return;
  }
  window_shadow = (struct range){SHADOW_OFFSET, (uptr)shadow_of(heap.end)};
  reserve(window_shadow.begin, window_shadow.end - window_shadow.begin, PROT_READ | PROT_WRITE);
  // A wild offset from the heap can reach the shadow, and must fault there.
  uptr gap = (uptr)shadow_of(window_shadow.begin);
  SYS(mprotect, gap, round_down((uptr)shadow_of(window_shadow.end), PAGE) - gap, PROT_NONE);
  // Libraries, thread stacks and mappings lie outside the window.
  reserve(high_shadow.begin, high_shadow.end - high_shadow.begin, PROT_READ | PROT_WRITE);
}

INLINE void set_shadow(u8 *at, u8 value, uptr count) {
  u64 word = value * 0x0101010101010101ul;
  if (count > 32) {
    fast_set(at, value, count);
  } else if (count >= 16) {
    typedef u64 words __attribute__((vector_size(16)));
    *(bytes16 *)at = *(bytes16 *)(at + count - 16) = (bytes16)(words){word, word};
  } else if (count >= 8) {
    __builtin_memcpy(at, &word, 8);
    __builtin_memcpy(at + count - 8, &word, 8);
  } else if (count >= 4) {
    __builtin_memcpy(at, &word, 4);
    __builtin_memcpy(at + count - 4, &word, 4);
  } else if (count) {
    at[0] = at[count / 2] = at[count - 1] = value;
  }
}

// Writes only where there is poison, so clean pages stay shared and unallocated.
static void clear_sparse(u8 *at, u8 *end) {
  for (; at < end && (uptr)at % 8; at++)
    if (*at)
      *at = 0;
  for (; at + 8 <= end; at += 8)
    if (*(u64 *)at)
      *(u64 *)at = 0;
  for (; at < end; at++)
    if (*at)
      *at = 0;
}

void store_paint(uptr begin, uptr end, u8 kind) {
  if (kind == KIND_ADDRESSABLE) {
    if (end - begin > RELEASE_SIZE)
      clear_sparse(shadow_of(begin), shadow_of(end));
    else
      set_shadow(shadow_of(begin), 0, (end - begin) / GRANULE);
    if (end % GRANULE)
      *shadow_of(end) = end % GRANULE;
    return;
  }
  if (begin % GRANULE) {
    *shadow_of(begin) = begin % GRANULE;
    begin = round_up(begin, GRANULE);
  }
  set_shadow(shadow_of(begin), kind, (end - begin) / GRANULE);
}

void store_paint_manual(uptr begin, uptr end, u8 kind) { store_paint(begin, end, kind); }

void store_allocated(uptr begin, uptr size) {
  set_shadow(shadow_of(begin), 0, size / GRANULE);
  if (size % GRANULE)
    *shadow_of(begin + size) = size % GRANULE;
}

void store_forget(uptr begin, uptr end) {
  // Between the window and high memory there may be no shadow to clear.
  if (!has_shadow(begin) || (end > window_heap.end && begin < HIGH_MEMORY && !readable((uptr)shadow_of(begin))))
    return;
  uptr first = (uptr)shadow_of(begin), last = (uptr)shadow_of(end);
  if (last - first < RELEASE_SIZE) {
    clear_sparse((u8 *)first, (u8 *)last);
    return;
  }
  clear_sparse((u8 *)first, (u8 *)round_up(first, PAGE));
  HOST_SYS(madvise, (u8 *)round_up(first, PAGE), round_down(last, PAGE) - round_up(first, PAGE), MADV_DONTNEED);
  clear_sparse((u8 *)round_down(last, PAGE), (u8 *)last);
}

// Only a program that asks for a fixed address gets memory between the window
// and high memory. Its shadow is mapped on demand.
void store_mapped(uptr begin, uptr end) {
  if (end <= window_heap.end || begin >= HIGH_MEMORY)
    return;
  for (uptr page = round_down((uptr)shadow_of(begin), PAGE); page < (uptr)shadow_of(end); page += PAGE)
    SYS(mmap, page, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
}

bool store_owns(struct range memory) {
  return (memory.begin < window_shadow.end && window_shadow.begin < memory.end) ||
         (memory.begin < high_shadow.end && high_shadow.begin < memory.end);
}

uptr store_first_bad(uptr begin, uptr end) {
  return has_shadow(begin) ? shadow_first_bad(begin, host.checks_heap_only ? smaller(end, window_heap.end) : end) : 0;
}

// One load covers the range's granules.
bool store_is_plainly_clean(uptr begin, uptr size) {
  if (size - 1 >= 7 * GRANULE || (int64_t)begin < 0 || !has_shadow(begin))
    return false;
  const u8 *first = shadow_of(begin), *last = shadow_of(begin + size - 1);
  u64 word;
  __builtin_memcpy(&word, first, sizeof word);
  signed char byte = (signed char)*last;
  return !(word & ((1ull << 8 * (last - first)) - 1)) && (!byte || byte > (signed char)((begin + size - 1) % GRANULE));
}

u8 store_shadow_byte(uptr granule) { return has_shadow(granule) ? *shadow_of(granule) : KIND_ADDRESSABLE; }

void store_snapshot(void) {
  exempt_from_rewind(window_shadow.begin, window_shadow.end);
  exempt_from_rewind(high_shadow.begin, high_shadow.end);
}

void store_begin_input(void) {}

struct range store_metadata_of(struct range memory) {
  if (!has_shadow(memory.begin))
    return (struct range){0};
  return (struct range){(uptr)shadow_of(memory.begin), (uptr)shadow_of(memory.end)};
}

// For a few bytes that an inline test has not cleared. Its callers count on all their vector registers, however wide.
KEEPS_REGISTERS WITHOUT_VECTORS EXPORT void __asan_check_or_die(uptr address, u32 how) {
  uptr last = address + (how >> CHECK_SIZE_SHIFT) - 1;
  const signed char *shadow = (const signed char *)SHADOW_OFFSET;
  uptr at = address / GRANULE;
  while (at < last / GRANULE && !shadow[at])
    at++;
  if (UNLIKELY(shadow[at] && (at < last / GRANULE || shadow[at] <= (signed char)(last % GRANULE))))
    die_of_instruction(address, how);
}

// Tests all that a loop will walk over, which is less than 2 GiB. A range that has no shadow counts as not clean, since
// the loop may crash before it gets there.
EXPORT int __sanshift_is_clean(uptr begin, uptr size) {
  uptr end = begin + size;
  bool has_one = begin >= HIGH_MEMORY
                     ? begin < USER_END && end < USER_END - PAGE
                     : end < SHADOW_OFFSET - PAGE || (begin >= window_shadow.end && end < window_heap.end - PAGE);
  return has_one && !shadow_first_bad(begin, end);
}
EXPORT int __sanshift_for_range(uptr begin, uptr size) __attribute__((alias("__sanshift_is_clean")));

// The pass works out a pointer's shadow index once for all its fields. For a pointer that is not aligned it uses this
// one, which leads to poison, and so to the exact check.
static const u8 poison[2 * ANCHOR_REACH / GRANULE] = {[0 ... 2 * ANCHOR_REACH / GRANULE - 1] = KIND_HEAP_REDZONE};
EXPORT const u8 *const __sanshift_poison_index = poison + ANCHOR_REACH / GRANULE - SHADOW_OFFSET;
