// A trap is slow, so each place that makes a system call is patched, on its
// first trap, to jump to handle_call directly.
#include "forksrv/child/rewind.h"

#define MAX_SITES 1024ul

// What a patched site jumps to. It holds the instructions that the jump
// displaced, and a `syscall` of its own just before the place where we return.
struct __attribute__((aligned(64))) stub {
  u8 code[32];
  void (*entry)(void);
  u8 *site;
  u8 displaced[8], displaced_size;
};

static struct stub *stubs;
static uptr *stub_count;

// Called before anything else is mapped, so that the stubs lie within a jump of libc.
void sites_reserve(void) {
  stubs = reserve(0, MAX_SITES * sizeof *stubs, PROT_READ | PROT_EXEC);
  stub_count = reserve_kept(sizeof *stub_count);
}

// Acts as a `syscall` instruction that ends at rcx: it keeps the red zone, the
// flags, and all registers but rax, rcx and r11. To let the program make the call
// itself, it returns two bytes early.
#define EACH_XMM(before, after) ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n movaps " before ", " after "\n .endr\n"
__attribute__((naked)) static void enter_call(void) {
  __asm__("lea -128(%rsp), %rsp\n push %rcx\n pushfq\n push %rbp\n mov %rsp, %rbp\n"
          ".cfi_def_cfa %rbp, 152\n .cfi_offset %rip, -136\n .cfi_offset %rbp, -152\n"
          ".irp r,r9,r8,r10,rdx,rsi,rdi,rax\n push %\\r\n .endr\n"
          "mov %rsp, %rdi\n and $-16, %rsp\n sub $256, %rsp\n" EACH_XMM(
              "%xmm\\n",
              "16*\\n(%rsp)") "call handle_call\n" EACH_XMM("16*\\n(%rsp)",
                                                            "%xmm\\n") "test %al, %al\n jnz 1f\n subq $2, 16(%rbp)\n"
                                                                       "1: lea -56(%rbp), %rsp\n .irp "
                                                                       "r,rax,rdi,rsi,rdx,r10,r8,r9,rbp\n pop %\\r\n "
                                                                       ".endr\n"
                                                                       "popfq\n pop %rcx\n lea 128(%rsp), %rsp\n jmp "
                                                                       "*%rcx");
}

bool write_code(void *to, const void *from, uptr size) {
  uptr first = round_down((uptr)to, PAGE), length = (uptr)to + size - first;
  if (SYS(mprotect, first, length, PROT_READ | PROT_WRITE | PROT_EXEC) < 0)
    return false;
  copy_bytes(to, from, size);
  SYS(mprotect, first, length, PROT_READ | PROT_EXEC);
  return true;
}

static u8 *emit(u8 *at, const void *bytes, uptr size) {
  copy_bytes(at, bytes, size);
  return at + size;
}

// Emits an opcode and a 32-bit distance, for code that will run `shift` bytes away.
static u8 *emit_relative(u8 *at, long shift, const char *opcode, uptr opcode_size, const void *target) {
  at = emit(at, opcode, opcode_size);
  return emit(at, &(int){(int)((const u8 *)target - (at + shift + 4))}, 4);
}

// Patches `mov $number, %eax; syscall` or `syscall; cmp $error, %rax`. Returns
// where in the stub to go on, or null.
static u8 *patch(u8 *after, long number) {
  struct stub *home = &stubs[*stub_count], stub = {.entry = enter_call};
  // QEMU's list of mappings merges a file's code with its constants.
  const struct mapping *code = mapping_at_snapshot((struct range){(uptr)after - 2, (uptr)after});
  if (*stub_count == MAX_SITES || (uptr)(after - home->code) + (1ul << 30) > 2ul << 30 || !code || code->shared ||
      (code->protection | (EMULATED ? PROT_EXEC : 0)) != (PROT_READ | PROT_EXEC) ||
      !holds(code->range, (uptr)after - 7) || !holds(code->range, (uptr)after + 6))
    return 0;
  int loaded = 0;
  copy_bytes(&loaded, after - 6, sizeof loaded);
  uptr before = after[-7] == 0xb8 && loaded == number ? 5 : 0;
  uptr behind = before ? 0 : after[0] == 0x48 && after[1] == 0x3d ? 6 : after[0] == 0x3d ? 5 : 0;
  if (!before && !behind)
    return 0;

  long shift = home->code - stub.code;
  stub.site = after - 2 - before;
  copy_bytes(stub.displaced, stub.site, before + 2 + behind);
  copy_bytes(stub.displaced + before, "\x0f\x05", 2); // an emulator has put a trap there
  stub.displaced_size = before + 2 + behind;
  u8 *at = emit(stub.code, stub.site, before);
  at = emit(at, "\x48\x8d\x0d\x08\0\0\0", 7);                 // lea 8(%rip), %rcx
  at = emit_relative(at, shift, "\xff\x25", 2, &home->entry); // jmp *entry
  at = emit(at, stub.displaced + before, 2 + behind);
  emit_relative(at, shift, "\xe9", 1, after + behind);
  u8 jump[sizeof stub.displaced];
  copy_bytes(jump, stub.displaced, sizeof jump);
  emit_relative(jump, stub.site - jump, "\xe9", 1, home->code);
  if (!write_code(home, &stub, sizeof stub) || !write_code(stub.site, jump, stub.displaced_size))
    return 0;
  ++*stub_count;
  return home->code + before;
}

bool divert_call(greg_t *registers) {
  if (registers[REG_RAX] == SYS_rt_sigreturn) {
    registers[REG_RIP] = (greg_t)signal_return;
    return false;
  }
  u8 *stub = patch((u8 *)registers[REG_RIP], registers[REG_RAX]);
  registers[REG_RCX] = registers[REG_RIP];
  registers[REG_RIP] = stub ? (greg_t)stub : (greg_t)enter_call;
  return stub;
}

// Stubs have no unwind information, which the cancelling of a thread needs.
void unpatch_sites(void) {
  for (uptr i = 0; i < *stub_count; i++)
    write_code(stubs[i].site, stubs[i].displaced, stubs[i].displaced_size);
}
