// Disjoint poisoned intervals in a red-black tree, its nodes packed in one arena.
// It may be used from any thread and from signal handlers.
#pragma once

#include "child/heap/heap.h"

struct interval {
  uptr begin, end;
  u8 kind;
};

void tree_start(void);
void tree_snapshot(void);
bool tree_is_empty(void);
// Gives every byte of the range the kind; KIND_ADDRESSABLE erases.
void tree_paint(uptr begin, uptr end, u8 kind);
// The first poisoned byte of the range, or 0.
uptr tree_first_bad(uptr begin, uptr end);
// The granule as ASan's shadow would describe it.
u8 tree_shadow_byte(uptr granule);
