# The program's own start file, and another runtime library.
# prints: started 3
cat >start.s <<'S'
.globl enter
enter:
  movl $1, started(%rip)
  mov %rdx, %r9
  pop %rsi
  mov %rsp, %rdx
  and $-16, %rsp
  push %rax
  push %rsp
  xor %r8d, %r8d
  xor %ecx, %ecx
  mov main@GOTPCREL(%rip), %rdi
  call *__libc_start_main@GOTPCREL(%rip)
.section .note.GNU-stack,"",@progbits
S
cat >p.c <<'C'
#include "case.h"
int started;
void *__dso_handle;
int main(int argc, char **argv) { SHOW("%s %d", started ? "started" : "not started", (int)(((__int128)3 << 64) / ((__int128)argc << 64))); }
C
$CC $LINKER -nostartfiles --rtlib=compiler-rt start.s p.c -Wl,-e,enter -o p
