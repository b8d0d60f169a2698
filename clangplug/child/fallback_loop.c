// An archive member of its own: its section tells `sanshift build` that the
// program runs many inputs in one process.
#include "clangplug/child/fallback.h"

__asm__(".pushsection .sanshift.loops,\"\",@progbits\n .byte 1\n .popsection");

int __afl_persistent_loop(unsigned limit) {
  PREFER_VARIANT(__afl_persistent_loop, limit);
  static unsigned rounds;
  (void)limit;
  return rounds++ == 0;
}
