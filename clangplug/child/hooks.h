// How a shared library reaches the runtime. A library's checks are the same for every store, and do nothing in a
// program that exports no table.
//
// No command sees a library that is loaded by dlopen, so none can refuse one that another version has built. Entries
// may therefore only be added at the end.
#pragma once

#include "child/abi/types.h"

typedef uptr hook(uptr, uptr, uptr, uptr, uptr, uptr);

// clang-format off
#define PASS_HOOKS(X) \
  X(__sanshift_add_edges) X(__sanshift_drop_edges) X(__sanshift_paint) X(__sanshift_mark) X(__sanshift_clear_below) \
  X(__asan_register_globals) X(__asan_unregister_globals) X(__asan_register_elf_globals) X(__asan_unregister_elf_globals) \
  X(__asan_alloca_poison) X(__asan_allocas_unpoison)

enum hook_index {
  HOOK_CHECK, HOOK_LOAD_COOKIE,
#define HOOK_INDEX(name) HOOK##name,
  PASS_HOOKS(HOOK_INDEX)
#define ACTIVE HOOK_INDEX
#include "child/abi/interface.def"
  HOOK_COUNT
};
// clang-format on

struct hooks {
  uptr count;
  // An inline check passes if the bytes at base + (address / 8 & mask) are 0.
  const void *shadow_base;
  uptr shadow_mask;
  hook *functions[HOOK_COUNT];
};
