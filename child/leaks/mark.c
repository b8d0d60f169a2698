// Marking: from the roots through the heap, and then through the lost blocks, to tell direct leaks from indirect ones.
#include "child/leaks/leaks.h"

// No two blocks begin closer together.
#define MARK_UNIT 32
#define MAX_REGIONS (1ul << 16)

// Or else a LOSS_*.
enum { MARK_NONE, MARK_REACHED = 0xff };

// What a scan goes through.
enum area {
  AREA_DATA,
  AREA_STACK,
  AREA_UNSURE,   // it may have holes, and may be gone by the next search
  AREA_OLD_HEAP, // a page of the heap, of which only old blocks count
};

// All marks are clear between searches, so rewinding leaves this alone.
static NOT_REWOUND struct marking {
  u8 *marks;
  struct range *queue;
  uptr queued, scanned;
  bool new_only, keep;
  uptr cause; // the lost block from which indirect leaks are being marked
  u32 listed_traces[MAX_LEAKS];
  struct leak_list lost;
} *marking;

static struct arena region_arena;
bool program_hides_memory;
// The latest blocks to be ignored. A quick search takes them for roots. Forgetting one only costs a full search.
static uptr newly_ignored[64], ignored_count;

extern char **environ;

void marks_start(void) {
  uptr most = (heap.end - heap.begin) / MARK_UNIT;
  marking = reserve_not_rewound(sizeof *marking);
  marking->marks = reserve_not_rewound(most);
  marking->queue = reserve_not_rewound(most * sizeof *marking->queue);
  arena_start(&region_arena, MAX_REGIONS * sizeof(struct range));
}

void regions_add(struct range region) {
  if (region_arena.next == region_arena.end)
    fail("has more than 65,536 root regions: register fewer and larger ones");
  *(struct range *)region_arena.next = region;
  region_arena.next += sizeof region;
}

bool regions_remove(struct range region) {
  for (struct range *r = (void *)region_arena.begin; (uptr)r < region_arena.next; r++) {
    if (r->begin == region.begin && r->end == region.end) {
      region_arena.next -= sizeof *r;
      *r = *(struct range *)region_arena.next;
      return true;
    }
  }
  return false;
}

void note_ignored(uptr begin) { newly_ignored[ignored_count++ % COUNT_OF(newly_ignored)] = begin; }

INLINE u8 *mark_of(uptr begin) { return &marking->marks[(begin - heap.begin) / MARK_UNIT]; }

static void enqueue(const struct allocation *a, u8 mark) {
  *mark_of(a->begin) = mark;
  marking->queue[marking->queued++] = (struct range){a->begin, a->begin + a->size};
}

// An empty array of new[] is known by the address after its count.
static bool points_into(uptr pointer, const struct allocation *a) {
  return pointer - a->begin < larger(a->size, 1) ||
         (a->size == sizeof(uptr) && pointer == a->begin + a->size && !*(const uptr *)a->begin);
}

static bool in_old_block(uptr word) {
  struct allocation a;
  return heap_find(word, &a) && !a.freed && a.epoch != heap.epoch && word >= a.begin &&
         word + sizeof word <= a.begin + a.size;
}

static void follow(uptr word, uptr pointer, struct range from, enum area area) {
  struct allocation a;
  if (!heap_find(pointer, &a) || a.freed || (marking->new_only && a.epoch != heap.epoch) || !points_into(pointer, &a))
    return;
  u8 *mark = mark_of(a.begin);
  if (*mark == MARK_REACHED || a.begin == from.begin || is_poisoned(word) ||
      (area == AREA_OLD_HEAP && !in_old_block(word)))
    return;
  if (!marking->cause) {
    enqueue(&a, MARK_REACHED);
    if (marking->keep)
      witness_add(area == AREA_UNSURE || word % sizeof word ? 0 : word, &a, area == AREA_STACK || area == AREA_UNSURE);
  } else if (*mark == MARK_NONE) {
    enqueue(&a, LOSS_INDIRECT);
  } else {
    *mark = a.begin == marking->cause ? LOSS_CYCLE : LOSS_INDIRECT;
  }
}

INLINE bool search_is_over(void) { return marking->new_only && marking->queued == heap.new_blocks; }

// A block's pointers to itself do not count, so `from` is its range.
static void scan(struct range r, struct range from, enum area area) {
  uptr step = roots_include(ROOTS_UNALIGNED) ? 1 : sizeof(uptr), least = heap.begin, span = heap.end - heap.begin;
  for (uptr at = round_up(r.begin, step); at + sizeof at <= r.end && !search_is_over();) {
    uptr end = smaller(round_down(at, PAGE) + PAGE, r.end - sizeof at + 1);
    if ((area == AREA_UNSURE || program_hides_memory) && !readable(round_down(at, PAGE)))
      at = round_up(end, step);
    for (uptr pointer; at < end; at += step) {
      __builtin_memcpy(&pointer, (const void *)at, sizeof pointer);
      if (UNLIKELY(pointer - least < span))
        follow(at, pointer, from, area);
    }
  }
}

static void drain(void) {
  while (marking->scanned < marking->queued) {
    struct range r = marking->queue[marking->scanned++];
    scan(r, r, AREA_DATA);
  }
}

static void mark_from(struct range r, u32 place, enum area area) {
  if (roots_include(place)) {
    scan(r, (struct range){0}, area);
    drain();
  }
}

static void mark_from_globals(struct range r) { mark_from(r, ROOTS_GLOBALS, AREA_DATA); }
static void mark_from_frame(struct range r) { mark_from(r, ROOTS_STACKS, AREA_STACK); }

static void mark_from_thread(const struct thread_roots *t) {
  mark_from(t->storage, ROOTS_THREAD_LOCAL, AREA_DATA);
  enum area stack = t->whole_stack.end ? AREA_UNSURE : AREA_STACK;
  mark_from(t->stack, ROOTS_STACKS, stack);
  mark_from(t->registers, ROOTS_REGISTERS, stack);
  mark_from(t->whole_stack, ROOTS_STACKS, AREA_UNSURE);
}

static void begin_marking(bool new_only, bool keep) {
  marking->queued = marking->scanned = marking->cause = 0;
  marking->new_only = new_only;
  marking->keep = keep;
}

static void clear_marks(void) {
  for (uptr i = 0; i < marking->queued; i++)
    *mark_of(marking->queue[i].begin) = MARK_NONE;
}

bool new_blocks_are_reachable(const struct thread_roots *own, bool keep) {
  if (!pages_survey())
    return false;
  begin_marking(true, keep);
  for (uptr i = 0, page; !search_is_over() && (page = page_written(i)); i++)
    globals_within((struct range){page, page + PAGE}, mark_from_globals);
  mark_from_thread(own);
  fake_frames_each_live(mark_from_frame);
  struct allocation a;
  for (uptr i = 0; i < smaller(ignored_count, COUNT_OF(newly_ignored)); i++)
    if (heap_find(newly_ignored[i], &a) && !a.freed && a.epoch == EPOCH_IGNORED)
      mark_from((struct range){a.begin, a.begin + a.size}, ~0u, AREA_DATA);
  for (uptr i = 0, page; !search_is_over() && (page = page_written(i)); i++)
    if (holds((struct range){heap.begin, heap.end}, page))
      mark_from((struct range){page, page + PAGE}, ~0u, AREA_OLD_HEAP);
  clear_marks();
  return search_is_over();
}

static void mark_if_ignored(const struct allocation *a) {
  if (a->epoch == EPOCH_IGNORED)
    enqueue(a, MARK_REACHED);
}

static void mark_if_suppressed(const struct allocation *a) {
  if (*mark_of(a->begin) == MARK_NONE && is_suppressed(a->allocated_at)) {
    heap_ignore(a);
    enqueue(a, MARK_REACHED);
  }
}

// A block that turns out to be reachable from another lost one is marked again, as indirect.
static void mark_if_lost(const struct allocation *a) {
  if (*mark_of(a->begin) == MARK_NONE) {
    marking->cause = a->begin;
    enqueue(a, LOSS_DIRECT);
    drain();
  }
}

static void list_loss(uptr begin, u8 loss) {
  struct leak_list *list = &marking->lost;
  struct allocation a = {0};
  heap_find(begin, &a);
  list->blocks++;
  a.size = larger(a.size, 1); // as LeakSanitizer counts
  list->bytes += a.size;
  uptr i = 0;
  while (i < list->count && (marking->listed_traces[i] != a.allocated_at || list->leaks[i].loss != loss))
    i++;
  if (i == MAX_LEAKS)
    return;
  if (i == list->count) {
    marking->listed_traces[list->count++] = a.allocated_at;
    set_bytes(&list->leaks[i], 0, sizeof list->leaks[i]);
    list->leaks[i].loss = loss;
    trace_load(a.allocated_at, &list->leaks[i].trace);
  }
  if (list->leaks[i].blocks < MAX_OBJECTS)
    list->leaks[i].objects[list->leaks[i].blocks] = (struct leaked_object){begin, a.size};
  list->leaks[i].blocks++;
  list->leaks[i].bytes += a.size;
}

// The environment may still lie on the kernel's stack, which is no root, and putenv puts heap pointers there.
static struct range variables(void) {
  return (struct range){(uptr)environ, (uptr)environ + list_length(environ) * sizeof *environ};
}

const struct leak_list *find_lost(const struct thread_roots *own, bool keep) {
  begin_marking(false, keep);
  heap_each_live(mark_if_ignored);
  drain();
  // The roots that change least come first, since their witnesses last longest.
  globals_within((struct range){0, ~0ul}, mark_from_globals);
  mark_from_thread(own);
  world_each_stopped(mark_from_thread);
  fake_frames_each_live(mark_from_frame);
  mark_from(variables(), ROOTS_GLOBALS, AREA_UNSURE);
  for (const struct range *r = (void *)region_arena.begin; (uptr)r < region_arena.next; r++)
    mark_from(*r, ROOTS_REGIONS, AREA_UNSURE);
  if (block->leak_rules.count) {
    heap_each_live(mark_if_suppressed);
    drain();
  }

  uptr held = marking->queued;
  heap_each_live(mark_if_lost);
  struct leak_list *list = &marking->lost;
  list->count = list->blocks = list->bytes = 0;
  for (u8 loss = LOSS_DIRECT; loss <= LOSS_INDIRECT; loss++)
    for (uptr i = held; i < marking->queued; i++)
      if (*mark_of(marking->queue[i].begin) == loss)
        list_loss(marking->queue[i].begin, loss);
  clear_marks();
  return list->count ? list : 0;
}
