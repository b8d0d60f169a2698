// Huge chunks. Each gets fresh pages between inaccessible gaps, and only its
// edges are poisoned, so it costs what the program touches and not its size.
#include "child/heap/heap.h"

// A chunk begins and ends on a whole page of shadow.
#define HUGE_UNIT (PAGE * GRANULE)
#define GAP KIB(256)
#define MAX_HUGE_CHUNKS (1ul << 16)
// So much of a freed chunk is poisoned. The rest faults, being inaccessible.
#define POISONED_WHEN_FREED KIB(32)
// The same goes for the margins that a sparse run adds.
#define POISONED_MARGIN KIB(64)
// A freed chunk may have to stay accessible: tokens lie in the memory itself, and an emulator checks only the accesses
// that succeed.
#define NEEDS_FREED_MEMORY (store_traits.in_band || host.checks_afterwards)

struct huge {
  struct range space;
  struct allocation allocation;
  uptr freed_before; // the value of huge_freed when it was freed
};

// Sorted by falling address.
static struct arena huge_arena;
static uptr huge_at_snapshot, huge_freed;

#define HUGE_CHUNKS ((struct huge *)huge_arena.begin)
#define HUGE_COUNT ((huge_arena.next - huge_arena.begin) / sizeof(struct huge))

void huge_start(void) { arena_start(&huge_arena, round_up(MAX_HUGE_CHUNKS * sizeof(struct huge), PAGE)); }

void huge_snapshot(void) {
  huge_at_snapshot = HUGE_COUNT;
  heap.huge_top = heap.huge_floor;
  arena_snapshot(&huge_arena);
}

static bool has_left_quarantine(const struct huge *h) {
  return h->allocation.freed && huge_freed - h->freed_before > MIB(block->options.asan.quarantine_size_mb);
}

uptr huge_bytes(void) {
  uptr bytes = 0;
  for (const struct huge *h = HUGE_CHUNKS; (uptr)h < huge_arena.next; h++)
    bytes += has_left_quarantine(h) ? 0 : h->space.end - h->space.begin;
  return bytes;
}

static void drop_unquarantined(void) {
  struct huge *kept = HUGE_CHUNKS + huge_at_snapshot;
  for (struct huge *h = kept; (uptr)h < huge_arena.next; h++) {
    if (has_left_quarantine(h)) {
      store_forget(h->space.begin, h->space.end);
      if (NEEDS_FREED_MEMORY)
        pages_hide(h->space);
    } else {
      *kept++ = *h;
    }
  }
  huge_arena.next = (uptr)kept;
}

uptr huge_allocate(struct allocation a) {
  uptr alignment = larger(a.alignment, PAGE);
  uptr margin = sparse_margin(a.size), length = round_up(alignment + a.size + PAGE / 2 + 2 * margin, HUGE_UNIT);
  drop_unquarantined();

  uptr index = huge_at_snapshot, top = heap.huge_top;
  for (; index < HUGE_COUNT && top - HUGE_CHUNKS[index].space.end < length + 2 * GAP; index++)
    top = HUGE_CHUNKS[index].space.begin;
  if (top - heap.committed < length + 2 * GAP || HUGE_COUNT == MAX_HUGE_CHUNKS)
    heap_exhausted(a.size);
  struct range space = {top - GAP - length, top - GAP};
  a.begin = round_up(space.begin + margin + PAGE, alignment);
  uptr first = a.begin - PAGE, last = round_up(a.begin + a.size + PAGE / 2, PAGE);
  if (!pages_open((struct range){first, last}))
    heap_exhausted(a.size);
  store_paint(first - smaller(margin, POISONED_MARGIN), a.begin, KIND_HEAP_REDZONE);
  store_paint(a.begin + a.size, last + smaller(margin, POISONED_MARGIN), KIND_HEAP_REDZONE);
  strays_note_chunks(space, length + GAP / 2);

  for (uptr i = HUGE_COUNT; i > index; i--)
    HUGE_CHUNKS[i] = HUGE_CHUNKS[i - 1];
  HUGE_CHUNKS[index] = (struct huge){space, a, 0};
  huge_arena.next += sizeof(struct huge);
  heap.huge_floor = smaller(heap.huge_floor, space.begin);
  heap_note_peak();
  return a.begin;
}

// A chunk owns half of the gap on either side.
static struct huge *huge_around(uptr address) {
  uptr low = 0, high = HUGE_COUNT;
  while (low < high) {
    struct huge *h = &HUGE_CHUNKS[(low + high) / 2];
    if (address >= h->space.end + GAP / 2)
      high = h - HUGE_CHUNKS;
    else if (address < h->space.begin - GAP / 2)
      low = h - HUGE_CHUNKS + 1;
    else
      return h;
  }
  return 0;
}

bool huge_find(uptr address, struct allocation *out) {
  struct huge *h = huge_around(address);
  if (h)
    *out = h->allocation;
  return h;
}

void huge_release(uptr pointer, u32 freed_at) {
  struct huge *h = huge_around(pointer);
  uptr end = round_up(pointer + h->allocation.size, GRANULE);
  count_release(h->allocation.epoch);
  heap.unmapped |= h->allocation.epoch != heap.epoch;
  h->allocation.freed = true;
  h->allocation.freed_at = freed_at;
  h->freed_before = huge_freed;
  huge_freed += h->allocation.size;
  // Making the chunk inaccessible saves poisoning all of it. That will not do if the program catches SIGSEGV, or if the
  // chunk belongs to the snapshot.
  bool in_snapshot = pointer >= heap.huge_top, faults = !in_snapshot && !program_handles_faults;
  if (!faults || !store_traits.in_band)
    store_paint(pointer, faults ? smaller(end, pointer + POISONED_WHEN_FREED) : end, KIND_FREED);
  if (faults || (!in_snapshot && !NEEDS_FREED_MEMORY))
    pages_hide(h->space);
}

void huge_each_live(void (*visit)(const struct allocation *)) {
  for (uptr i = 0; i < HUGE_COUNT; i++)
    if (!HUGE_CHUNKS[i].allocation.freed)
      visit(&HUGE_CHUNKS[i].allocation);
}

struct allocation *huge_record_of(uptr pointer) { return &huge_around(pointer)->allocation; }

void huge_undo(void) {
  if (heap.huge_floor == heap.huge_top)
    return;
  pages_hide((struct range){heap.huge_floor, heap.huge_top});
  store_forget(heap.huge_floor, heap.huge_top);
}
