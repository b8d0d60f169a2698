// Tells the parent where a child spends its time and its memory. The other half is internal/run/runner/stall.go.
#include "child/heap/heap.h"

// glibc uses signal 33 for setuid, and lets no program block or handle it. An emulator renumbers it, so there we use
// another.
#define STALL_SIGNAL (host.fault_signal ? host.fault_signal : 33)

static bool listening;
static struct kernel_action others;
// No alternate stack under an emulator: if that lay higher, the shadow call stack would take all deeper frames for
// dead.
#define HANDLER_FLAGS (SA_RESTART | (host.records_call_stack ? 0 : SA_ONSTACK))

// The thread may hold the heap's lock itself, so the profile does without. It is then wrong by a block at most.
static void tell_of(u32 question, const struct trace *trace, uptr request) {
  struct finding *f = open_question(question);
  f->trace = *trace;
  f->size = request;
  if (question == ASK_PROFILE)
    heap_profile(f, 100, MAX_LEAKS);
  ask_parent();
  close_question();
}

static struct trace tell(u32 question, uptr pc, uptr sp, uptr request) {
  struct trace trace = {0};
  trace_unwind(&trace, pc, sp); // first, since a shadow call stack changes with our own calls of libc
  tell_of(question, &trace, request);
  return trace;
}

// Samples may all miss a loop that does little but call. So the innermost return address is replaced by an inaccessible
// one, the return trap. Its fault gives a sample in the caller, whose own return is trapped next.
static uptr return_trap, trapped_return_address;
static struct trace callers;

// Replaces a return address on the stack or in the link register. Returns the old one, with its Thumb bit.
static uptr replace_return(ucontext_t *context, uptr old, uptr new) {
  uptr sp = context_sp(context), found = old, *link = context_link(context);
  for (uptr at = round_down(sp, sizeof at), top = stack_around(sp).end; at + sizeof at <= top; at += sizeof at)
    if ((*(uptr *)at & ~THUMB_BIT) == old)
      found = *(uptr *)at, *(uptr *)at = new;
  if (link && (*link & ~THUMB_BIT) == old)
    found = *link, *link = new;
  return found;
}

static void tell_and_trap_return(ucontext_t *context) {
  host_note_interruption(context);
  uptr pc = context_pc(context), sp = context_sp(context);
  struct trace trace = tell(ASK_RETURNS, pc, sp, 0);
  u32 caller = trace.pcs[0] == pc;
  callers.depth = trace.depth - caller;
  copy_bytes(callers.pcs, trace.pcs + caller, callers.depth * sizeof *callers.pcs);
  if (caller < trace.depth)
    trapped_return_address = replace_return(context, (uptr)trace.pcs[caller] + 1, return_trap);
  sigdelset(&context->uc_sigmask, SIGSEGV);
}

HANDLER static void on_return_trap(int signal, siginfo_t *info, void *context) {
  if (context_pc(context) != return_trap) {
    // The unwinder of an exception faults on the trap, and cannot go on. That does no harm, since the parent has its
    // verdict already.
    if ((uptr)info->si_addr - return_trap < PAGE)
      tell_of(ASK_RETURNS, &callers, 0);
    die_of(signal);
    return;
  }
  replace_return(context, return_trap, trapped_return_address);
  context_jump(context, trapped_return_address);
  tell_and_trap_return(context);
}

HANDLER static void on_stall_signal(int signal, siginfo_t *info, void *context) {
  if (info->si_code != SI_TKILL || info->si_pid != block->options.parent) {
    if (others.handler >= PAGE)
      ((void (*)(int, siginfo_t *, void *))others.handler)(signal, info, context);
  } else if (block->request.stall_question == ASK_RETURNS) {
    return_trap = (uptr)reserve(0, PAGE, PROT_NONE);
    install_handler(SIGSEGV, on_return_trap, HANDLER_FLAGS, 0);
    tell_and_trap_return(context);
  } else {
    host_note_interruption(context);
    tell(block->request.stall_question, context_pc(context), context_sp(context), 0);
  }
}

void stall_listen(void) {
  if (!explaining || !(listening = block->request.watches_stalls))
    return;
  struct kernel_action before;
  install_handler(STALL_SIGNAL, on_stall_signal, HANDLER_FLAGS, &before);
  if (before.handler != (uptr)on_stall_signal)
    others = before;
}

void stall_tell_request(uptr size) {
  if (listening)
    tell(ASK_PROFILE, 0, 0, size);
}
