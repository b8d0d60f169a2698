// Linked into each checked program: the packed executable that writes its reports. child/alone starts it.
__asm__(".pushsection .rodata.sanshift_reporter,\"a\",@progbits\n"
        ".globl __sanshift_reporter, __sanshift_reporter_end\n"
        "__sanshift_reporter: .incbin " PACKED_PATH "\n"
        "__sanshift_reporter_end: .zero 8\n" // it is read in whole words
        ".popsection");

const unsigned long __sanshift_reporter_size = UNPACKED_SIZE;
