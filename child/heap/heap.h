// The allocator. Small chunks come in ASan's size classes, with its redzones,
// from spans that grow up from the bottom of the heap. Huge ones are mapped one
// by one from the top. All else in the heap is poisoned or inaccessible.
#pragma once

#include "child/heap/runtime.h"

#define HUGE_SIZE KIB(250)
// Under libFuzzer one heap serves all inputs. They cannot find it fresh in any case, and warm pages are worth keeping.
#ifdef LIBFUZZER
#define HEAP_PERSISTS true
#else
#define HEAP_PERSISTS false
#endif
// Up to this size, a block of such a heap is small unless it has to be zeroed.
#define PERSISTENT_HUGE_SIZE KIB(1020)
#define MIN_ALIGNMENT 16ul

struct heap {
  uptr begin, end;
  uptr floor;      // chunks below it date from before the snapshot
  uptr frontier;   // spans end here
  uptr committed;  // accessible, and poisoned, up to here
  uptr huge_floor; // huge chunks begin here
  uptr huge_top;   // and those above this date from before the snapshot
  // A block is young until the age moves on, which it does when all blocks are known to be no leak.
  u32 epoch;
  uptr new_blocks;    // how many of those live
  bool disturbed;     // an older block has been freed, or memory poisoned by hand
  bool unmapped;      // an older block's memory may be gone
  uptr live, ignored; // blocks, and those of them that are never a leak
  uptr least_redzone;
  // The watcher hears of each request of this size or more. With 0, it hears of each release too.
  uptr watched_from;
};
extern struct heap heap;

// What is known of an allocation.
struct allocation {
  uptr begin, size, alignment;
  u32 origin;
  bool freed;
  u32 allocated_at, freed_at;
  u32 epoch; // while it lives
};
// The age of a block that is never a leak, and keeps alive what it points to.
#define EPOCH_IGNORED 0

// How a release was asked for. A size or alignment of 0 was not given.
struct release {
  u32 origin;
  uptr size, alignment;
};

// Only libFuzzer watches the heap. A request that will be refused has no pointer.
#ifdef LIBFUZZER
#define IS_WATCHED(size) UNLIKELY((size) >= heap.watched_from)
#else
#define IS_WATCHED(size) false
#endif
void watch_request(const void *pointer, uptr size);
void watch_release(uptr pointer);

void heap_start(struct range space);
// After it, all that an input allocates lies above the floor, where no page has to be restored. It changes
// the addresses of blocks, so only the first snapshot does it.
void heap_close_spans(void);
void heap_snapshot(void);
// An alignment of 0 was not asked for. The size is within the limit.
void *heap_allocate(uptr size, uptr alignment, u32 origin, bool zeroed);
// The same for any request: one that is too big is refused.
void *allocate_any(uptr size, uptr alignment, u32 origin, bool zeroed);
INLINE void *allocate_checked(uptr size, uptr alignment, u32 origin, bool zeroed) {
  void *pointer = allocate_any(size, alignment, origin, zeroed);
  if (UNLIKELY(detects_leaks))
    leaks_note_allocation((uptr)pointer, (uptr)__builtin_return_address(0));
  return pointer;
}
void heap_release(uptr pointer, struct release how);
// Finds the allocation whose chunk holds the address.
bool heap_find(uptr address, struct allocation *out);
// For these two the caller holds the heap's lock.
void heap_each_live(void (*visit)(const struct allocation *));
void heap_ignore(const struct allocation *live);
bool heap_describe(uptr address, struct object *out);
_Noreturn void heap_exhausted(uptr size);
void heap_note_peak(void);
// Empties the quarantine of small chunks, and gives the kernel the spans that are then unused.
void heap_purge(void);
// Reports a release that does not fit the allocation, which may be null.
// Returns whether the allocation can be released all the same.
bool release_allowed(uptr pointer, const struct allocation *a, struct release how);

// A rewind calls the first before it restores memory, and the second after.
// The first refuses when the worker has grown too big to be worth keeping.
bool heap_undo(void);
void heap_restored(void);

// Like ASan, we fill the start of new memory, so that an uninitialised pointer
// faults and an unterminated string runs into the redzone.
#define FILL_BYTE 0xbe
#define FILL_LIMIT 4096ul

INLINE void count_release(u32 epoch) {
  heap.live--;
  heap.ignored -= epoch == EPOCH_IGNORED;
  heap.new_blocks -= epoch == heap.epoch;
  heap.disturbed |= epoch != heap.epoch;
}

// huge.c; the caller holds the heap's lock.
void huge_start(void);
void huge_snapshot(void);
uptr huge_allocate(struct allocation a);
bool huge_find(uptr address, struct allocation *out);
void huge_release(uptr pointer, u32 freed_at);
void huge_each_live(void (*visit)(const struct allocation *));
void huge_ignore(uptr pointer);
void huge_undo(void);
void take_over_allocator(void);

// profile.c
// Gives a finding its list: the stacks with the most live bytes, until they make up the percentage.
void heap_profile(struct finding *f, uptr percent, uptr most);

// stall.c
void stall_listen(void);
// Tells of the request that has found the heap full.
void stall_tell_request(uptr size);

// idle_pages.c
// The first makes memory inaccessible. Once it is accessible again, the second has it read as zero.
void pages_hide(struct range r);
void pages_reuse(struct range r);
// Sets memory to zero, and leaves pages alone that are so already.
void pages_wipe(struct range r);
// Moves the first pages of a huge chunk to another, and gives their size, which may be 0.
uptr pages_move(uptr to, uptr from, uptr size);
