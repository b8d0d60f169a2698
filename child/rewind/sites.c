// A trap is slow, so each place that makes a system call is patched, on its
// first trap, to jump to handle_call directly.
#include "child/rewind/rewind.h"

#include ARCH_SITES

#define MAX_SITES 1024ul

static struct stub *stubs;
static uptr *stub_count;

// Called before anything else is mapped, so that the stubs lie within a jump of libc.
void sites_reserve(void) {
  stubs = reserve(0, MAX_SITES * sizeof *stubs, PROT_READ | PROT_EXEC);
  stub_count = reserve_kept(sizeof *stub_count);
}

// Returns where in the new stub to go on, or null.
static u8 *patch(u8 *after, long number) {
  const struct mapping *code = mapping_at_snapshot((struct range){(uptr)after - SYSCALL_SIZE, (uptr)after});
  if (*stub_count == MAX_SITES || !code || code->shared ||
      (code->protection | (host.hides_protections ? PROT_EXEC : 0)) != (PROT_READ | PROT_EXEC) ||
      !holds(code->range, (uptr)after - PATCH_REACH) || !holds(code->range, (uptr)after + PATCH_REACH - 1))
    return 0;
  struct stub *home = &stubs[*stub_count], stub;
  u8 *resumption = make_stub(&stub, home, after, number);
  if (!resumption || !write_code(home, &stub, sizeof stub) || !write_code(stub.site, stub.jump, stub.displaced_size))
    return 0;
  ++*stub_count;
  return resumption;
}

bool divert_call(ucontext_t *context) {
  if (trapped_number(context) == SYS_rt_sigreturn) {
    resume_trapped(context, signal_return);
    return false;
  }
  u8 *stub = patch((u8 *)context_pc(context), trapped_number(context));
  resume_trapped(context, stub ? stub : (u8 *)enter_call);
  return stub;
}

// Stubs have no unwind information, which the cancelling of a thread needs.
void unpatch_sites(void) {
  for (uptr i = 0; i < *stub_count; i++)
    write_code(stubs[i].site, stubs[i].displaced, stubs[i].displaced_size);
}
