# Scripts that include one another, name inputs, stand for a library, and place sections by their objects' names.
# prints: 2 1 grouped 5
mkdir -p ld/more lib
cat >p.c <<'C'
#include "case.h"
extern int table[];
extern char five[];
const char *grouped(void);
int main(void) { SHOW("%d %d %s %d", table[0], table[1], grouped(), (int)(long)five); }
C
echo '__attribute__((used, no_sanitize("address"), section(".entry"))) static int entry = VALUE;' >entry.c
echo 'const char *grouped(void) { return "grouped"; }' >grouped.c
$CC -c -DVALUE=1 entry.c -o one.o
$CC -c -DVALUE=2 entry.c -o two.o
$CC -c grouped.c
ar rc lib/libreal.a grouped.o
echo "GROUP($PWD/lib/libreal.a)" >lib/libfront.so
echo 'five = 5;' >ld/more/five.ld
echo 'INPUT(two.o)' >inputs.ld
echo 'INCLUDE five.ld
SECTIONS { .table : { table = .; KEEP(*two.o(.entry)) KEEP(*one.o(.entry)) } } INSERT AFTER .data;' >ld/table.ld
$CC -no-pie $LINKER p.c one.o inputs.ld -Lld/more -Wl,-Tld/table.ld -Llib -lfront -o p
