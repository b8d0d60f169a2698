// Linked last: marks the end of the edge counters, and pads their last page.
__asm__(".section sanshift_edges,\"awR\",@progbits,unique,1\n"
        ".globl __sanshift_edges_end\n .hidden __sanshift_edges_end\n"
        "__sanshift_edges_end:\n"
        ".section sanshift_edges,\"awR\",@progbits,unique,2\n"
        ".balign 4096\n .zero 1\n");
