// A system call in the shape that glibc 2.41 gives those of a single thread. The instruction behind it is also jumped to.
__attribute__((visibility("hidden"))) extern const unsigned char site[];

__attribute__((naked)) long shared_call(long number) {
  __asm__("push %rdi\n mov $7, %eax\n test %rdi, %rdi\n js 1f\n"
          "site: .byte 0x48, 0x8b, 0x44, 0x24, 0\n syscall\n"
          "1: add $8, %rsp\n ret\n .skip 16");
}

int site_is_patched(void) { return site[0] != 0x48; }
