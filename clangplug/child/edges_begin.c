// Linked first. The edge counters fill whole pages, so that the fuzzer's coverage map can be mapped over them. The
// first 8 bytes stay unused, because AFL gives them a meaning of its own.
__asm__(".section sanshift_edges,\"awR\",@progbits\n"
        ".balign 4096\n"
        ".globl __sanshift_edges_begin\n .hidden __sanshift_edges_begin\n"
        "__sanshift_edges_begin: .zero 8\n");
