// The store of the plain variant, which checks nothing. That variant shares the
// allocator with the others, so that an input takes the same path in all.
#include "child/heap/store.h"

const struct store_traits store_traits = {.windowed = true, .in_snapshot = true, .first_commit = MIB(8)};

#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wunused-parameter"
void store_start(struct range heap) {}
void store_paint(uptr begin, uptr end, u8 kind) {}
void store_paint_manual(uptr begin, uptr end, u8 kind) {}
void store_allocated(uptr begin, uptr size) {}
void store_forget(uptr begin, uptr end) {}
void store_mapped(uptr begin, uptr end) {}
bool store_owns(struct range memory) { return false; }
uptr store_first_bad(uptr begin, uptr end) { return 0; }
bool store_is_plainly_clean(uptr begin, uptr size) { return (long)size > 0 && begin + size > begin; }
u8 store_shadow_byte(uptr granule) { return KIND_ADDRESSABLE; }
void store_snapshot(void) {}
void store_begin_input(void) {}
struct range store_metadata_of(struct range memory) { return (struct range){0}; }
#pragma clang diagnostic pop
