# The order of constructors and of rival definitions, among members of one name and another compiler's objects.
# prints: first foreign second strong
mkdir a b c
cat >part.c <<'C'
#include <stdio.h>
__attribute__((constructor)) void NAME(void) { printf("%s ", __func__); }
C
cat >p.c <<'C'
#include "case.h"
void second(void), (*volatile needed)(void) = second;
__attribute__((weak)) const char *rival(void) { return "weak"; }
int main(void) { SHOW("%s", rival()); }
C
echo 'const char *rival(void) { return "strong"; }' >rival.c
$CC -c -DNAME=first part.c -o first.o
gcc -c -DNAME=foreign part.c -o foreign.o
$CC -c -DNAME=unused part.c -o a/part.o
$CC -c -DNAME=second part.c -o b/part.o
gcc -c -DNAME=spare part.c -o c/part.o
$CC -c rival.c
ar qc libparts.a a/part.o b/part.o c/part.o
llvm-ar --format=bsd qcS librival.a rival.o
$CC $LINKER first.o foreign.o p.c libparts.a -Wl,--whole-archive librival.a -Wl,--no-whole-archive -o p
