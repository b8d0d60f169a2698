# A function that the optimiser drops at its very end, with the only call of one that is nowhere.
# prints: linked
cat >p.c <<'C'
#include "case.h"
void nowhere(void);
__attribute__((noinline)) static void complain(void) { nowhere(); }
int main(int argc, char **argv) {
  if (__builtin_constant_p(argc))
    complain();
  SHOW("linked");
}
C
$CC -O2 p.c -o p
