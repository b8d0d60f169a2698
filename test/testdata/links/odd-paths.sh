# Paths that a linker's trace and its list of dependencies cannot tell plainly, in a static C++ program.
# prints: caught 5
mkdir 'a b(c)' 'd$#'
cat >'a b(c)/show (1).cpp' <<'C'
#include "case.h"
extern char five[];
void show(const char *text) { SHOW("%s %d", text, (int)(long)five); }
C
cat >p.cpp <<'C'
void show(const char *);
int main() try { throw "caught"; } catch (const char *text) { show(text); }
C
(cd 'a b(c)' && $CXX -c 'show (1).cpp' && ar rc 'lib x.a' 'show (1).o')
echo 'five = 5;' >'d$#/a script'
$CXX $LINKER -static p.cpp "$PWD/a b(c)/lib x.a" 'd$#/a script' -o p
