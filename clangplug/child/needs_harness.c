// Comes first in a link, so that the archive or the shared library with the harness is seen to be needed.
__asm__(".globl LLVMFuzzerTestOneInput");
