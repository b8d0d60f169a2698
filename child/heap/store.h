// The hooks by which the heap reaches its store. Each variant is linked with exactly one implementation.
//
// To paint a range is to give all its bytes one kind: KIND_ADDRESSABLE, or a kind of poison. A poisoned range ends on a
// granule, and an addressable one begins on one.
#pragma once

#include "child/base/base.h"

struct store_traits {
  bool windowed;    // the heap lies in the address window, and has a class
  bool in_band;     // poison lies in the program's own memory
  bool in_snapshot; // a rewind restores the heap's poison to the snapshot's
  uptr first_commit;
};
extern const struct store_traits store_traits;

// What an in-band store reports for poison whose kind it does not keep.
#define KIND_UNKNOWN 0xff

void store_start(struct range heap);
void store_paint(uptr begin, uptr end, u8 kind);
// The same for poison that the program asks for, which must keep the bytes.
void store_paint_manual(uptr begin, uptr end, u8 kind);
// A poisoned chunk now holds an object, whose bytes have been written.
void store_allocated(uptr begin, uptr size);
// Drops all poison of memory that is fresh or about to go, without touching it.
void store_forget(uptr begin, uptr end);
// The program has mapped memory.
void store_mapped(uptr begin, uptr end);
// Whether the range overlaps memory that the store keeps at a fixed address.
bool store_owns(struct range memory);

// The first poisoned byte of a range that is not empty, or 0.
uptr store_first_bad(uptr begin, uptr end);
// A quick test of the same, which may say no for any reason.
bool store_is_plainly_clean(uptr begin, uptr size);
// ASan's shadow byte for a granule.
u8 store_shadow_byte(uptr granule);

// Called before the snapshot, to exempt what need not be restored.
void store_snapshot(void);
// A persistent loop is starting on another input.
void store_begin_input(void);
// The memory that holds the metadata of a range, if that has a place of its own.
struct range store_metadata_of(struct range memory);
