# Options that sanshift knows nothing of, in several spellings.
# prints: init 42 aliased pulled fini
cat >p.c <<'C'
#include "case.h"
extern char answer[];
const char *alias(void), *state = "no init", *mark = "not pulled";
const char *target(void) { return "aliased"; }
void begin(void) { state = "init"; }
void end(void) { printf(" fini"); }
int main(void) { SHOW("%s %d %s %s", state, (int)(long)answer, alias(), mark); }
C
echo 'extern const char *mark; __attribute__((constructor)) void pulled(void) { mark = "pulled"; }' >pulled.c
$CC -c pulled.c
ar rc libpulled.a pulled.o
echo '--defsym answer=42 --defsym=alias=target' >flags
$CC -no-pie p.c -Wl,-init=begin -Xlinker -fini -Xlinker end -Wl,@flags,--require-defined=pulled,-Map,p.map,--fatal-warnings -L. -lpulled -o p
