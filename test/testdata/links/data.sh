# Inputs that are no objects, and objects that were made of data.
# prints: relative joined converted
mkdir sub
printf 'relative\0' >sub/a.txt
printf 'joined\0' >b.txt
printf 'converted\0' >c.txt
cat >p.c <<'C'
#include "case.h"
extern const char _binary_sub_a_txt_start[], _binary_b_txt_start[], _binary_c_txt_start[];
int main(void) { SHOW("%s %s %s", _binary_sub_a_txt_start, _binary_b_txt_start, _binary_c_txt_start); }
C
ld -r -b binary b.txt -o b.o
objcopy -I binary -O elf64-x86-64 c.txt c.o
$CC $LINKER p.c b.o c.o -Wl,-b,binary,sub/a.txt,-b,elf64-x86-64,-z,noexecstack -o p
