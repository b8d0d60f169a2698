// What this module needs of LLVM's handlers, under the names that the builder gives them. They are weak, since most
// programs have no handlers.
#pragma once

#include "child/abi/types.h"

#define OF_UBSAN(name) __sanshift_ubsans_##name
// What the handlers call in the place of a function of their own.
#define FOR_UBSAN(name) __sanshift_instead_ubsans_##name

#define IF_LINKED __attribute__((weak, visibility("hidden")))
IF_LINKED void OF_UBSAN(start)(void);
IF_LINKED void OF_UBSAN(parse)(void *parser, const char *options, const char *source);
IF_LINKED void OF_UBSAN(unlock)(void);
IF_LINKED bool OF_UBSAN(is_suppressed)(u32 check, uptr pc, const char *file);
IF_LINKED void *OF_UBSAN(symbolize)(void *symbolizer, uptr pc);
