// Linked into each shared library: forwards its checks to the program's hooks.
#include "child/arch/arch.h"
#include "clangplug/child/hooks.h"

#include <string.h>

extern const struct hooks __sanshift_hooks __attribute__((weak, visibility("default")));
extern u8 __sanshift_edges_begin[], __sanshift_edges_end[];

// These stand in for the shadow if the program has none. A shared index reaches so far to either side.
#define INDEX_REACH (ANCHOR_REACH / GRANULE)
static u8 no_poison[2 * INDEX_REACH];
static const u8 all_poison[2 * INDEX_REACH] = {[0 ... 2 * INDEX_REACH - 1] = KIND_HEAP_REDZONE};

const void *__sanshift_shadow_base = no_poison;
uptr __sanshift_shadow_mask;
const u8 *__sanshift_index_base = no_poison + INDEX_REACH - SHADOW_OFFSET;
const u8 *const __sanshift_poison_index = all_poison + INDEX_REACH - SHADOW_OFFSET;

INLINE hook *find(enum hook_index index) {
  return &__sanshift_hooks && index < __sanshift_hooks.count ? __sanshift_hooks.functions[index] : 0;
}

#define FORWARD(name)                                                                                                  \
  uptr name(uptr a, uptr b, uptr c, uptr d, uptr e, uptr f) {                                                          \
    hook *function = find(HOOK##name);                                                                                 \
    return function ? function(a, b, c, d, e, f) : 0;                                                                  \
  }
PASS_HOOKS(FORWARD)
#define ACTIVE FORWARD
#include "child/abi/interface.def"

__attribute__((preserve_most)) void __sanshift_check(uptr address, uptr how) {
  hook *function = find(HOOK_CHECK);
  if (function)
    function(address, how, 0, 0, 0, 0);
}

uptr __asan_load_cxx_array_cookie(const uptr *cookie) {
  hook *function = find(HOOK_LOAD_COOKIE);
  return function ? function((uptr)cookie, 0, 0, 0, 0, 0) : *cookie;
}

// The program's replacements check these.
void *__asan_memcpy(void *to, const void *from, size_t size) { return memcpy(to, from, size); }
void *__asan_memmove(void *to, const void *from, size_t size) { return memmove(to, from, size); }
void *__asan_memset(void *to, int value, size_t size) { return memset(to, value, size); }

// These are found by name, because the end of the table is kept for interface.def.
#define OF_VARIANT __attribute__((weak, visibility("default")))
OF_VARIANT int __sanshift_for_range(uptr begin, uptr size);
OF_VARIANT int __sanshift_for_fake_frames(void);
OF_VARIANT uptr __sanshift_for_frame(uptr class, uptr size, uptr sp);
OF_VARIANT void __sanshift_for_return(uptr class, uptr frame, uptr size);
OF_VARIANT bool __sanshift_for_chunks(void);
OF_VARIANT void __sanshift_for_stray(uptr base, uptr address, uptr pc);
OF_VARIANT void __sanshift_for_overrun(uptr, uptr, uptr, uptr, uptr, u32, uptr);

const void *__sanshift_chunk_table = no_poison;
uptr __sanshift_chunk_mask;

__attribute__((preserve_most)) void __sanshift_stray(uptr base, uptr address) {
  if (__sanshift_for_stray)
    __sanshift_for_stray(base, address, (uptr)__builtin_return_address(0));
}

__attribute__((preserve_most)) void __sanshift_overrun(uptr a, uptr b, uptr c, uptr d, uptr e, u32 f, uptr g) {
  if (__sanshift_for_overrun)
    __sanshift_for_overrun(a, b, c, d, e, f, g);
}

int __sanshift_is_clean(uptr begin, uptr size) { return __sanshift_for_range && __sanshift_for_range(begin, size); }

int __asan_option_detect_stack_use_after_return;

#define FRAME_CLASS(class)                                                                                             \
  uptr __asan_stack_malloc_##class(uptr size) { return __sanshift_for_frame(class, size, CALLER_STACK()); }            \
  uptr __asan_stack_malloc_always_##class(uptr size) {                                                                 \
    return __sanshift_for_frame ? __sanshift_for_frame(class, size, CALLER_STACK()) : 0;                               \
  }                                                                                                                    \
  void __asan_stack_free_##class(uptr frame, uptr size) { __sanshift_for_return(class, frame, size); }
EACH_FRAME_CLASS(FRAME_CLASS)

void ASAN_NAME(init)(void) {}

// clang would not have checked a library that lacks -fsanitize=address, so a second definition in it is no finding of a
// checked program. The runtime is told for as long as the library registers its globals, which it does at priority 1.
extern const char __sanshift_has_flag __attribute__((weak, visibility("hidden")));
OF_VARIANT extern bool __sanshift_for_unflagged;

static void tell_of_flag(bool is_missing) {
  if (&__sanshift_for_unflagged)
    __sanshift_for_unflagged = is_missing;
}
static void end_registering(void) { tell_of_flag(false); }

static void join_program(void) {
  if (!&__sanshift_hooks)
    return;
  __asan_option_detect_stack_use_after_return = __sanshift_for_fake_frames && __sanshift_for_fake_frames();
  tell_of_flag(!&__sanshift_has_flag);
  __sanshift_shadow_base = __sanshift_hooks.shadow_base;
  __sanshift_shadow_mask = __sanshift_hooks.shadow_mask;
  if (__sanshift_shadow_mask)
    __sanshift_index_base = (const u8 *)((uptr)__sanshift_shadow_base - SHADOW_OFFSET);
  else if (*(const u8 *)__sanshift_shadow_base)
    __sanshift_index_base = __sanshift_poison_index;
  if (__sanshift_for_chunks && __sanshift_for_chunks()) {
    __sanshift_chunk_table = (const void *)CHUNK_TABLE;
    __sanshift_chunk_mask = (CHUNK_UNITS - 1) * sizeof(struct chunk_entry);
  }
  __sanshift_add_edges((uptr)__sanshift_edges_begin, (uptr)__sanshift_edges_end, MAP_OFFSET, 0, 0, 0);
}

static void leave_program(void) { __sanshift_drop_edges((uptr)__sanshift_edges_begin, 0, 0, 0, 0, 0); }

__attribute__((section(".init_array.0"), used)) static void (*join_entry)(void) = join_program;
__attribute__((section(".init_array.2"), used)) static void (*registered_entry)(void) = end_registering;
__attribute__((section(".fini_array.0"), used)) static void (*leave_entry)(void) = leave_program;
