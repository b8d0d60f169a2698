# Assembly that only GNU's assembler takes, with its own flags and a file by its absolute path.
# prints: 4 absolute
printf 'absolute\0' >text.bin
cat >p.c <<C
#include "case.h"
__asm__(".text\n.arch .sse4.2\nanswer: mov \$ANSWER, %eax\nret\n.section .rodata\ntext: .incbin \"$PWD/text.bin\"\n.text");
extern const char text[];
int answer(void);
int main(void) { SHOW("%d %s", answer(), text); }
C
$CC -fno-integrated-as -Wa,--defsym,ANSWER=4 p.c -o p
