# Assembly that includes files from several folders, in Intel's dialect.
# prints: 7 near far 8
mkdir -p src/deep inc other
cd src
echo '.include "inner.inc"' >../inc/outer.inc
echo '.set ANSWER, 7' >../other/inner.inc
printf near >deep/near.bin
printf far >../far.bin
cat >p.c <<'C'
#include "case.h"
__asm__(".include \"outer.inc\"\n"
        ".macro text name, file\n.pushsection .rodata\n\\name: .incbin \"\\file\"\n.byte 0\n.popsection\n.endm\n"
        "text near_text, deep/near.bin\ntext far_text, ../far.bin\n"
        ".text\nanswer: mov eax, ANSWER\nret\n");
extern const char near_text[], far_text[];
int answer(void);
int main(int argc, char **argv) {
  __asm__("add %0, ANSWER" : "+r"(argc));
  SHOW("%d %s %s %d", answer(), near_text, far_text, argc);
}
C
$CC -masm=intel -I../inc -Wa,-I../other p.c -o ../p
