// Small chunks: size classes, spans and the quarantine.
#include "child/heap/heap.h"

#define UNIT (1ul << CHUNK_UNIT_SHIFT)
#define CLASS_COUNT (HEAP_PERSISTS ? 65 : 57)
#define MAX_SPAN_UNITS 16
// Poisoned memory reaches at least this far past the last span.
#define MARGIN KIB(64)
// A chunk's link counts steps of 16 bytes in 32 bits.
#define MAX_SPAN_SPACE UP_TO_GIB(64)
#define MAX_KEPT_BY_CHILD MIB(384)
#define ALWAYS_ON_LARGE_PAGES MIB(64)

enum { CHUNK_UNUSED, CHUNK_LIVE, CHUNK_FREED, SPAN_SPARE };

struct header {
  u32 size : 20;
  u32 state : 2;
  u32 origin : 2;
  u32 alignment_log : 8; // 0 if none was asked for
  u32 link;              // in the quarantine or a free list, or else the epoch
  u32 allocated_at, freed_at;
};

struct size_class {
  uptr next, end; // what is left of the current span
  u32 free_list;
  u32 units;
  u32 spare_spans; // a list, through their first chunks
};

// One for each UNIT of the heap.
struct unit {
  u8 class, index, count;
};

struct heap heap;
bool runtime_started, detects_leaks, program_handles_faults;
u32 heap_lock, store_lock;
static struct size_class classes[CLASS_COUNT];
static NOT_REWOUND struct unit *units;
static NOT_REWOUND struct header *headers_apart;
static struct {
  u32 oldest, newest;
  uptr bytes;
} quarantine;

// A chunk has dropped out of the cache by the time it leaves the quarantine. This ring repeats the quarantine's order,
// so that the next ones can be prefetched. A wrong entry does no harm.
#define FETCHED_AHEAD 12
static struct {
  uptr in, out;
  u32 links[HEAP_PERSISTS ? 1 << 21 : 1];
} turns;

// How far the heap has been committed and written. A rewind takes back neither.
static NOT_REWOUND struct heap_extent {
  uptr committed, written;
} *heap_extent;

// An emulator checks a write only after it has happened, so there the header keeps this far from both neighbours, where
// a small overflow cannot destroy it.
#define HEADER_MARGIN (host.checks_afterwards ? 16 : 0)

INLINE uptr usual_redzone(uptr size) {
  if (HEADER_MARGIN && size <= 96)
    return sizeof(struct header) + 2ul * HEADER_MARGIN;
  if (size <= 448)
    return size <= 48 ? 16 : size <= 96 ? 32 : 64;
  return size <= 3968 ? 128 : size <= 16128 ? 256 : size <= 32256 ? 512 : size <= 64512 ? 1024 : 2048;
}

INLINE uptr redzone_for(uptr size) {
  return larger(smaller(usual_redzone(size), heap.most_redzone), heap.least_redzone);
}

// Steps of 16 up to 256, then four classes to each doubling.
INLINE uptr class_for(uptr bytes) {
  if (bytes <= 256)
    return (bytes + 15) / 16;
  uptr log = 63 - __builtin_clzll(bytes - 1);
  return 16 + 4 * (log - 8) + ((bytes - 1) >> (log - 2)) - 3;
}

INLINE uptr class_size(uptr class) { return class <= 16 ? 16 * class : (4 + class % 4) << (class / 4 + 2); }

// The header lies in the left redzone, unless the store needs that for itself.
INLINE struct header *header_of(uptr chunk) {
  return store_traits.in_band ? &headers_apart[(chunk - heap.begin) / 32] : (struct header *)(chunk + HEADER_MARGIN);
}

INLINE u32 link_to(uptr chunk) { return (u32)((chunk - heap.begin) / 16); }
INLINE uptr linked(u32 link) { return heap.begin + 16ul * link; }
INLINE struct unit *unit_of(uptr address) { return &units[(address - heap.begin) / UNIT]; }

INLINE void fetch_early(u32 link) {
  uptr chunk = linked(link);
  __builtin_prefetch(header_of(chunk), 1);
  __builtin_prefetch((void *)(chunk + 64), 1);
  __builtin_prefetch((void *)store_metadata_of((struct range){chunk, chunk}).begin, 1);
}

INLINE struct allocation allocation_in(uptr chunk) {
  struct header h = *header_of(chunk);
  uptr alignment = h.alignment_log ? 1ul << (h.alignment_log - 1) : 0;
  return (struct allocation){
      .begin = round_up(chunk + redzone_for(h.size), larger(alignment, MIN_ALIGNMENT)),
      .size = h.size,
      .alignment = alignment,
      .origin = h.origin,
      .freed = h.state == CHUNK_FREED,
      .allocated_at = h.allocated_at,
      .freed_at = h.freed_at,
      .epoch = h.link,
  };
}

void heap_note_peak(void) {
  uptr used = heap.committed - heap.begin + heap.end - heap.huge_floor;
  // Small uses are left out: the write would cost each forked child a page fault.
  if (used > MIB(256) && used > block->run.heap_peak)
    block->run.heap_peak = used;
}

// The quarantine makes a persistent heap cycle through more pages than the TLB holds.
static void ask_for_large_pages(struct range r) {
  SYS(madvise, round_down(r.begin, PAGE), round_up(r.end, LARGE_PAGE) - round_down(r.begin, PAGE), MADV_HUGEPAGE);
}

// The chunk size is that of the span which needs the room.
static bool commit(uptr end, uptr chunk_size) {
  if (HEAP_PERSISTS)
    end = round_up(end, LARGE_PAGE);
  if (end > heap.huge_floor || end - heap.begin > MAX_SPAN_SPACE ||
      SYS(mprotect, heap.committed, end - heap.committed, PROT_READ | PROT_WRITE) < 0)
    return false;
  // Large blocks may hardly be touched, and so must not all become resident.
  if (HEAP_PERSISTS && (chunk_size <= 4 * FILL_LIMIT || end - heap.begin <= ALWAYS_ON_LARGE_PAGES))
    ask_for_large_pages((struct range){heap.committed, end});
  if (HEAP_PERSISTS)
    ask_for_large_pages(store_metadata_of((struct range){heap.committed, end}));
  pages_reuse((struct range){heap.committed, end});
  store_paint(heap.committed, end, KIND_HEAP_REDZONE);
  heap.committed = end;
  heap_note_peak();
  return true;
}

void heap_start(struct range space) {
  uptr size = space.end - space.begin;
  reserve(space.begin, size, PROT_NONE);
  // The first unit stays empty: it catches underflows, and frees link 0 to mean none.
  heap = (struct heap){space.begin, space.end, space.begin, space.begin + UNIT, space.begin, space.end, space.end};
  heap.epoch = EPOCH_IGNORED + 1;
  heap.is_sparse = mailbox->is_sparse;
  heap.least_redzone = block->options.asan.redzone;
  heap.most_redzone = larger(round_down(block->options.asan.max_redzone, 16), usual_redzone(0));
  watch_start();
  units = reserve(0, smaller(size, MAX_SPAN_SPACE) / UNIT * sizeof *units, PROT_READ | PROT_WRITE);
  if (store_traits.in_band)
    headers_apart = reserve(0, MAX_SPAN_SPACE / 2, PROT_READ | PROT_WRITE);
  heap_extent = reserve_not_rewound(sizeof *heap_extent);
  huge_start();
  commit(heap.begin + store_traits.first_commit, 0);
}

COLD static void open_span(uptr class) {
  struct size_class *c = &classes[class];
  if (c->spare_spans) {
    c->next = linked(c->spare_spans);
    c->end = c->next + unit_of(c->next)->count * UNIT;
    c->spare_spans = header_of(c->next)->link;
    return;
  }
  uptr size = class_size(class);
  uptr count = larger(smaller(2ul * c->units, MAX_SPAN_UNITS), round_up(2 * size, UNIT) / UNIT);
  uptr begin = heap.frontier, end = begin + count * UNIT;
  uptr step = smaller((heap.committed - heap.begin) / 8, MIB(8));
  if (end + MARGIN > heap.committed && !commit(round_up(end + MARGIN + step, KIB(256)), size))
    heap_exhausted(size);
  for (uptr i = 0; i < count; i++)
    unit_of(begin)[i] = (struct unit){class, i, count};
  strays_note_chunks((struct range){begin, end}, size);
  heap.frontier = end;
  *c = (struct size_class){begin, end, 0, count};
}

INLINE void fill(uptr begin, uptr size, u8 byte) {
  if (size > 128) {
    fast_set((void *)begin, byte, round_up(size, GRANULE));
    return;
  }
  // Chunks are padded to 16 bytes.
#pragma clang loop unroll(disable)
  for (uptr at = 0; at < size; at += 16)
    __builtin_memset_inline((void *)(begin + at), byte, 16);
}

void *heap_allocate(uptr size, uptr alignment, u32 origin, bool zeroed, const char *function) {
  COUNT(inserts);
  u32 trace = trace_save(function);
  uptr redzone = redzone_for(size);
  uptr padding = alignment > MIN_ALIGNMENT ? alignment : 0;
  lock(&heap_lock);
  if (UNLIKELY(heap.is_sparse))
    padding += sparse_padding(size);
  heap.new_blocks++;
  heap.live++;
  if (UNLIKELY(size + padding > (HEAP_PERSISTS && !zeroed ? PERSISTENT_HUGE_SIZE : HUGE_SIZE))) {
    uptr begin = huge_allocate((struct allocation){0, size, alignment, origin, false, trace, 0, heap.epoch});
    unlock(&heap_lock);
    if (!zeroed)
      fill(begin, smaller(round_down(size, 16), FILL_LIMIT), FILL_BYTE);
    return (void *)begin;
  }

  uptr class = class_for(redzone + padding + larger(size, 1));
  struct size_class *c = &classes[class];
  uptr chunk;
  bool recycled = c->free_list;
  if (UNLIKELY(recycled)) {
    chunk = linked(c->free_list);
    c->free_list = header_of(chunk)->link;
    fetch_early(c->free_list);
  } else {
    if (UNLIKELY(c->next + class_size(class) > c->end))
      open_span(class);
    chunk = c->next;
    c->next += class_size(class);
    // Behind a quarantine, each chunk is new to the cache.
    __builtin_prefetch((void *)(c->next + 256), 1);
  }
  *header_of(chunk) =
      (struct header){size, CHUNK_LIVE, origin, alignment ? __builtin_ctzl(alignment) + 1 : 0, heap.epoch, trace, 0};
  uptr begin = round_up(chunk + redzone, larger(alignment, MIN_ALIGNMENT));
  // A search for leaks may stop this thread once the lock is free, and must find the block's address.
  __asm__ volatile("" : "+r"(begin) : : "memory");
  unlock(&heap_lock);

  fill(begin, smaller(size, FILL_LIMIT), zeroed ? 0 : FILL_BYTE);
  // The rest reads as zero, as it does in a fresh process.
  if (size > FILL_LIMIT && (zeroed || !HEAP_PERSISTS) &&
      (store_traits.in_band || recycled || begin < heap_extent->written))
    pages_wipe((struct range){begin + FILL_LIMIT, round_up(begin + size, GRANULE)});
  store_allocated(begin, size);
  return (void *)begin;
}

// The chunk that holds the address, or 0 if none has been handed out there.
INLINE uptr chunk_around(uptr address) {
  if (!holds((struct range){heap.begin, heap.frontier}, address))
    return 0;
  struct unit u = *unit_of(address);
  if (!u.class)
    return 0;
  uptr span = round_down(address, UNIT) - u.index * UNIT, size = class_size(u.class);
  uptr chunk = address - (u32)(address - span) % (u32)size;
  // Past the bump pointer a header may be left over from before a rewind.
  bool untouched = holds((struct range){classes[u.class].next, classes[u.class].end}, chunk);
  if (untouched || chunk + size > span + u.count * UNIT)
    return 0;
  return header_of(chunk)->state == CHUNK_LIVE || header_of(chunk)->state == CHUNK_FREED ? chunk : 0;
}

bool heap_find(uptr address, struct allocation *out) {
  uptr chunk = chunk_around(address);
  if (chunk)
    *out = allocation_in(chunk);
  return chunk || huge_find(address, out);
}

void heap_each_live(void (*visit)(const struct allocation *)) {
  for (uptr span = heap.begin + UNIT, end; span < heap.frontier; span = end) {
    struct unit u = *unit_of(span);
    end = span + u.count * UNIT;
    uptr size = class_size(u.class), used = classes[u.class].end == end ? classes[u.class].next : end;
    for (uptr chunk = span; chunk + size <= used && header_of(span)->state != SPAN_SPARE; chunk += size) {
      struct allocation a = allocation_in(chunk);
      if (header_of(chunk)->state == CHUNK_LIVE)
        visit(&a);
    }
  }
  huge_each_live(visit);
}

void heap_ignore(const struct allocation *live) {
  heap.new_blocks -= live->epoch == heap.epoch;
  heap.ignored++;
  uptr chunk = chunk_around(live->begin);
  if (chunk)
    header_of(chunk)->link = EPOCH_IGNORED;
  else
    huge_record_of(live->begin)->epoch = EPOCH_IGNORED;
}

void heap_amend(const struct allocation *live) {
  uptr chunk = chunk_around(live->begin);
  if (chunk)
    header_of(chunk)->allocated_at = live->allocated_at, header_of(chunk)->origin = live->origin;
  else
    *huge_record_of(live->begin) = *live;
}

static void recycle_down_to(uptr bytes) {
  while (quarantine.bytes > bytes) {
    if (HEAP_PERSISTS)
      fetch_early(turns.links[(turns.out++ + FETCHED_AHEAD) % COUNT_OF(turns.links)]);
    uptr chunk = linked(quarantine.oldest);
    struct header *h = header_of(chunk);
    struct allocation a = allocation_in(chunk);
    struct size_class *c = &classes[unit_of(chunk)->class];
    quarantine.oldest = h->link;
    quarantine.bytes -= larger(a.size, MIN_ALIGNMENT);
    store_paint(a.begin, round_up(a.begin + a.size, GRANULE), KIND_HEAP_REDZONE);
    h->state = CHUNK_UNUSED;
    h->link = c->free_list;
    c->free_list = link_to(chunk);
  }
  if (!quarantine.bytes)
    quarantine.oldest = 0;
}

COLD static void release_elsewhere(uptr pointer, struct release how, const char *function, u32 trace) {
  struct allocation a;
  bool found = huge_find(pointer, &a);
  unlock(&heap_lock);
  if (!release_allowed(pointer, found ? &a : 0, how, function))
    return;
  lock(&heap_lock);
  huge_release(pointer, trace);
  unlock(&heap_lock);
}

void heap_release(uptr pointer, struct release how, const char *function) {
  COUNT(deletes);
  u32 trace = trace_save(function);
  lock(&heap_lock);
  uptr chunk = chunk_around(pointer);
  if (UNLIKELY(!chunk)) {
    release_elsewhere(pointer, how, function, trace);
    return;
  }
  struct allocation a = allocation_in(chunk);
  if (UNLIKELY(a.begin != pointer || a.freed || a.origin != how.origin || (how.size && how.size != a.size) ||
               a.alignment != how.alignment)) {
    unlock(&heap_lock);
    if (!release_allowed(pointer, &a, how, function))
      return;
    lock(&heap_lock);
  }
  struct header *h = header_of(chunk);
  count_release(h->link);
  h->state = CHUNK_FREED;
  h->freed_at = trace;
  // ASan overwrites this word too, so UBSan's check of a deleted object's vptr fails.
  if (!store_traits.in_band && !host.checks_afterwards)
    *(uptr *)pointer = 0;
  store_paint(pointer, round_up(pointer + a.size, GRANULE), KIND_FREED);

  *(quarantine.oldest ? &header_of(linked(quarantine.newest))->link : &quarantine.oldest) = link_to(chunk);
  quarantine.newest = link_to(chunk);
  if (HEAP_PERSISTS)
    turns.links[turns.in++ % COUNT_OF(turns.links)] = link_to(chunk);
  quarantine.bytes += larger(a.size, MIN_ALIGNMENT);
  if (UNLIKELY(quarantine.bytes > MIB(block->options.asan.quarantine_size_mb)))
    recycle_down_to(MIB(block->options.asan.quarantine_size_mb));
  unlock(&heap_lock);
}

// Puts a span's unused chunks on the free list, in the order of their addresses. If all are unused, it gives the span's
// pages back, and keeps the span for reuse.
static void list_unused(uptr span, struct unit u) {
  struct size_class *c = &classes[u.class];
  uptr size = class_size(u.class), end = span + u.count * UNIT, used = c->end == end ? c->next : end;
  u32 others = c->free_list;
  bool all_unused = c->end != end;
  for (uptr chunk = span + (used - span) / size * size; chunk > span;) {
    struct header *h = header_of(chunk -= size);
    if (h->state == CHUNK_UNUSED)
      h->link = c->free_list, c->free_list = link_to(chunk);
    else
      all_unused = false;
  }
  if (all_unused) {
    SYS(madvise, span, end - span, MADV_DONTNEED);
    *header_of(span) = (struct header){.state = SPAN_SPARE, .link = c->spare_spans};
    c->free_list = others, c->spare_spans = link_to(span);
  }
}

void heap_purge(void) {
  lock(&heap_lock);
  recycle_down_to(0);
  for (struct size_class *c = classes; c < classes + CLASS_COUNT; c++)
    c->free_list = 0;
  for (uptr span = heap.begin + UNIT; span < heap.frontier; span += unit_of(span)->count * UNIT)
    if (header_of(span)->state != SPAN_SPARE)
      list_unused(span, *unit_of(span));
  unlock(&heap_lock);
}

void heap_close_spans(void) {
  for (uptr class = 0; class < CLASS_COUNT; class ++)
    classes[class] = (struct size_class){.free_list = classes[class].free_list};
}

void heap_snapshot(void) {
  heap.floor = heap.frontier;
  huge_snapshot();
  exempt_from_rewind(heap.floor, heap.huge_top);
  exempt_from_rewind((uptr)units, round_up((uptr)unit_of(smaller(heap.end, heap.begin + MAX_SPAN_SPACE)), PAGE));
  if (store_traits.in_band)
    exempt_from_rewind((uptr)header_of(heap.floor), (uptr)headers_apart + MAX_SPAN_SPACE / 2);
}

bool heap_undo(void) {
  if (heap.committed - heap.floor > MAX_KEPT_BY_CHILD)
    return false;
  fake_frames_undo();
  for (uptr span = heap.floor; !store_traits.in_snapshot && span < heap.frontier;) {
    struct unit u = *unit_of(span);
    uptr end = span + u.count * UNIT;
    store_paint(span, classes[u.class].end == end ? classes[u.class].next : end, KIND_HEAP_REDZONE);
    span = end;
  }
  huge_undo();
  *heap_extent = (struct heap_extent){heap.committed, larger(heap_extent->written, heap.frontier)};
  return true;
}

void heap_restored(void) {
  if (store_traits.in_snapshot && heap_extent->committed > heap.committed)
    store_paint(heap.committed, heap_extent->committed, KIND_HEAP_REDZONE);
  heap.committed = heap_extent->committed;
}
