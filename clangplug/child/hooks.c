// The table that a variant exports to shared libraries.
#include "clangplug/child/hooks.h"

// Each is declared by its symbol's name alone, since their C types differ. Those that a stock sanitizer lacks are null.
#define DECLARE(name) __attribute__((weak, visibility("default"))) hook hook_to##name __asm__(#name);
PASS_HOOKS(DECLARE)
DECLARE(__sanshift_check_for_library)
DECLARE(__asan_load_cxx_array_cookie)
#define ACTIVE DECLARE
#include "child/abi/interface.def"

// A library's inline tests read these if the variant has no shadow: all_poison sends every access to the runtime, and
// no_poison none.
__attribute__((unused)) static const u64 all_poison[] = {~0ul, ~0ul}, no_poison[] = {0, 0};

#define ENTRY(name) hook_to##name,
EXPORT const struct hooks __sanshift_hooks = {
    HOOK_COUNT,
#if defined(INLINE_SHADOW)
    (const void *)SHADOW_OFFSET,
    ~0ul,
#elif defined(UNCHECKED)
    no_poison,
    0,
#else
    all_poison,
    0,
#endif
    {ENTRY(__sanshift_check_for_library) ENTRY(__asan_load_cxx_array_cookie) PASS_HOOKS(ENTRY)
#define ACTIVE ENTRY
#include "child/abi/interface.def"
    },
};
