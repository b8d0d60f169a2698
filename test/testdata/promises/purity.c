// Functions that are declared pure and are not.
#include "../cases/case.h"

#include "elsewhere.h"

NOINLINE long around_release(char *kept, void *released) {
  long whole = *(long *)kept;
  return release_and_count(released) ? whole + kept[1] : whole;
}

CASE(pure_function_frees, "heap-use-after-free") {
  char *kept = block(16);
  use(around_release(kept, bad ? kept : block(16)));
}

NOINLINE int second_if(int *pair, int present) {
  int sum = pair[0];
  sum += require(present);
  return sum + pair[1];
}

CASE(pure_function_exits, "heap-buffer-overflow") { use(second_if(hide(block(4)), bad)); }
