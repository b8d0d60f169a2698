// The tree as a store. It has no shadow to fault in, and pays on each access.
#include "rbtree/child/tree.h"

const struct store_traits store_traits = {.windowed = true, .in_snapshot = true, .first_commit = MIB(8)};

static u64 lookups_left;

void store_start(struct range heap) {
  (void)heap;
  tree_start();
}

void store_paint(uptr begin, uptr end, u8 kind) { tree_paint(begin, end, kind); }
void store_paint_manual(uptr begin, uptr end, u8 kind) { tree_paint(begin, end, kind); }
void store_allocated(uptr begin, uptr size) { tree_paint(begin, begin + size, KIND_ADDRESSABLE); }
void store_forget(uptr begin, uptr end) { tree_paint(begin, end, KIND_ADDRESSABLE); }

void store_mapped(uptr begin, uptr end) { (void)begin, (void)end; }

bool store_owns(struct range memory) {
  (void)memory;
  return false;
}

// A heavy input gives up, and runs again in the shadow, so that the tree never
// causes a timeout.
uptr store_first_bad(uptr begin, uptr end) {
  if (UNLIKELY(lookups_left == 1))
    end_run(CAUSE_OVER_BUDGET);
  lookups_left -= lookups_left > 0;
  return tree_first_bad(begin, end);
}

u8 store_shadow_byte(uptr granule) { return tree_shadow_byte(granule); }

void store_snapshot(void) {
  tree_snapshot();
  store_begin_input();
}

void store_begin_input(void) { lookups_left = block->options.tree_budget; }

bool store_is_plainly_clean(uptr begin, uptr size) {
  (void)begin, (void)size;
  return false;
}

struct range store_metadata_of(struct range memory) {
  (void)memory;
  return (struct range){0};
}
