// The allocator. Small chunks come in ASan's size classes, with its redzones,
// from spans that grow up from the bottom of the heap. Huge ones are mapped one
// by one from the top. All else in the heap is poisoned or inaccessible.
#pragma once

#include "child/heap/runtime.h"

#define HUGE_SIZE KIB(250)
#define MIN_ALIGNMENT 16ul

struct heap {
  uptr begin, end;
  uptr floor;      // chunks below it date from before the snapshot
  uptr frontier;   // spans end here
  uptr committed;  // accessible, and poisoned, up to here
  uptr huge_floor; // huge chunks begin here
  uptr huge_top;   // and those above this date from before the snapshot
};
extern struct heap heap;

// What is known of an allocation.
struct allocation {
  uptr begin, size, alignment;
  u32 origin;
  bool freed;
  u32 allocated_at, freed_at;
};

// How a release was asked for. A size or alignment of 0 was not given.
struct release {
  u32 origin;
  uptr size, alignment;
};

void heap_start(struct range space);
void heap_seal(void);
// An alignment of 0 was not asked for. The size is within the limit.
void *heap_allocate(uptr size, uptr alignment, u32 origin, bool zeroed);
// The same for any request: one that is too big is refused.
void *allocate_checked(uptr size, uptr alignment, u32 origin, bool zeroed);
void heap_release(uptr pointer, struct release how);
// Finds the allocation whose chunk holds the address.
bool heap_find(uptr address, struct allocation *out);
bool heap_describe(uptr address, struct object *out);
_Noreturn void heap_exhausted(uptr size);
void heap_note_peak(void);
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

// huge.c; the caller holds the heap's lock.
void huge_start(void);
void huge_seal(void);
uptr huge_allocate(struct allocation a);
bool huge_find(uptr address, struct allocation *out);
void huge_release(uptr pointer, u32 freed_at);
void huge_undo(void);
void take_over_allocator(void);
