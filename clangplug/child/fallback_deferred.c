// This is an archive member of its own, so its section is linked only if the program calls __AFL_INIT. `sanshift build`
// looks for the section.
#include "clangplug/child/fallback.h"

__asm__(".pushsection .sanshift.deferred,\"\",@progbits\n .byte 1\n .popsection");

void __afl_manual_init(void) { PREFER_VARIANT(__afl_manual_init); }
