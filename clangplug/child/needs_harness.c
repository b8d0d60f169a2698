// An undefined reference, linked first, so that the linker takes the archive or shared library that defines the
// harness. The driver's own reference comes too late on the command line.
__asm__(".globl LLVMFuzzerTestOneInput");
