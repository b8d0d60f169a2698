// This is an archive member of its own, so its section is linked only if the program calls __AFL_LOOP. `sanshift build`
// looks for the section.
#include "clangplug/child/fallback.h"

__asm__(".pushsection .sanshift.loops,\"\",@progbits\n .byte 1\n .popsection");

int __afl_persistent_loop(unsigned limit) {
  PREFER_VARIANT(__afl_persistent_loop, limit);
  static unsigned iterations;
  (void)limit;
  return iterations++ == 0;
}
