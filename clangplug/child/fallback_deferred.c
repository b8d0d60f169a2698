// An archive member of its own: its section tells `sanshift build` that the
// program chooses where its template begins.
#include "clangplug/child/fallback.h"

__asm__(".pushsection .sanshift.deferred,\"\",@progbits\n .byte 1\n .popsection");

void __afl_manual_init(void) { PREFER_VARIANT(__afl_manual_init); }
