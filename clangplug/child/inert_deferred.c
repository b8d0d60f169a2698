// An archive member of its own: its section tells `sanshift build` that the
// program chooses where its template begins.
__asm__(".pushsection .sanshift.deferred,\"\",@progbits\n .byte 1\n .popsection");

void __afl_manual_init(void) {}
