# Symbols that are renamed, hidden and weakened, also in an archive and after a partial link.
# prints: 7 1 2 3 4 5
cat >p.c <<'C'
#include "case.h"
int one(void), two(void), old_one(void), joined(void);
int steady(void) { return 7; }
int rival(void) { return 0; }
int main(void) { SHOW("%d %d %d %d %d %d", rand(), one(), two(), old_one(), rival(), joined()); }
C
cat >rest.c <<'C'
int steady(void), former_main(void);
int steady_too(void) { return steady(); }
int rival(void) { return 4; }
int main(void) { return former_main(); }
C
echo 'int value = VALUE; int one(void) { return value; }' >part.c
echo 'int one(void); int joined(void) { return one(); }' >joined.c
$CC -c p.c joined.c
for value in 1 2 3 5; do $CC -c -DVALUE=$value part.c -o part$value.o; done
objcopy --redefine-sym rand=steady_too --redefine-sym main=former_main --weaken-symbol rival p.o
objcopy --localize-symbol value --redefine-sym one=two part2.o
ar rc libold.a part3.o
objcopy --prefix-symbols old_ libold.a
strip --strip-unneeded libold.a
${JOIN:-$CC -r} joined.o part5.o -o both.o
objcopy --keep-global-symbol joined both.o
$CC p.o rest.c part1.o part2.o both.o libold.a -o p
