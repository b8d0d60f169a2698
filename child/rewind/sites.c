// A trap is slow, so each place that makes a system call is patched, on its
// first trap, to jump to handle_call directly.
#include "child/rewind/process.h"

#include <pthread.h>

#include ARCH_SITES

#ifdef HAS_STUBS
#define MAX_SITES 1024ul

static NOT_REWOUND struct stub *stubs;
static NOT_REWOUND struct sites {
  uptr stub_count, waiting_count;
  // No code is changed while other threads may be running it.
  struct waiting_site {
    u8 *after;
    long number;
  } waiting[64];
} *sites;

// Called before anything else is mapped, so that the stubs lie within a jump of libc.
void sites_reserve(void) {
  stubs = reserve(0, MAX_SITES * sizeof *stubs, PROT_READ | PROT_EXEC);
  sites = reserve_not_rewound(sizeof *sites);
}

// Returns where in the new stub to go on, or null.
static u8 *patch(u8 *after, long number) {
  const struct mapping *code = mapping_at_snapshot((struct range){(uptr)after - SYSCALL_SIZE, (uptr)after});
  if (sites->stub_count == MAX_SITES || !code || code->shared ||
      (code->protection | (host.hides_protections ? PROT_EXEC : 0)) != (PROT_READ | PROT_EXEC) ||
      !holds(code->range, (uptr)after - PATCH_REACH) || !holds(code->range, (uptr)after + PATCH_REACH - 1))
    return 0;
  struct stub *home = stubs, stub;
  for (; home < stubs + sites->stub_count; home++)
    if (home->site < after && after <= home->site + home->displaced_size)
      return 0;
  u8 *resumption = make_stub(&stub, home, after, number, threads_exist());
  if (!resumption || !write_code(home, &stub, sizeof stub) || !write_code(stub.site, stub.jump, stub.displaced_size))
    return 0;
  sites->stub_count++;
  return resumption;
}

static void patch_later(u8 *after, long number) {
  bool taken = calls_lock();
  uptr i = 0;
  while (i < sites->waiting_count && sites->waiting[i].after != after)
    i++;
  if (i == sites->waiting_count && i < COUNT_OF(sites->waiting))
    sites->waiting[sites->waiting_count++] = (struct waiting_site){after, number};
  calls_unlock(taken);
}

void patch_waiting_sites(void) {
  while (sites->waiting_count) {
    struct waiting_site site = sites->waiting[--sites->waiting_count];
    patch(site.after, site.number);
  }
}

// glibc ignores a request to cancel that finds the thread between its last check and our call, which would then block
// for ever. So the thread can be cancelled anywhere in here, as it can with an older glibc.
__attribute__((used)) static bool handle_cancellable_call(struct call *c) {
  int old;
  pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &old); // NOLINT(cert-pos47-c): glibc did so until 2.41
  bool is_handled = handle_call(c);
  pthread_setcanceltype(old, 0);
  return is_handled;
}

bool redirect_call(ucontext_t *context) {
  if (resume_signal_return(context))
    return false;
  if (host.follows_spawns && is_cancellation_point((u8 *)context_pc(context))) {
    resume_trapped(context, enter_cancellable_call);
    return false;
  }
  if (host.follows_spawns && is_spawning(trapped_number(context))) {
    spawn_from(context);
    return false;
  }
  u8 *stub = 0;
  if (threads_exist())
    patch_later((u8 *)context_pc(context), trapped_number(context));
  else
    stub = patch((u8 *)context_pc(context), trapped_number(context));
  resume_trapped(context, stub ? stub : (u8 *)enter_call);
  return stub;
}

void unpatch_sites(void) {
  for (uptr i = 0; i < sites->stub_count; i++)
    write_code(stubs[i].site, stubs[i].displaced, stubs[i].displaced_size);
}
#else
// Where a call's instruction leaves no room or no register for a jump, the handler makes the call.
void sites_reserve(void) {}
void patch_waiting_sites(void) {}
void unpatch_sites(void) {}

bool redirect_call(ucontext_t *context) {
  if (resume_signal_return(context))
    return false;
  long number = trapped_number(context);
  struct call c = {number};
  trapped_arguments(context, c.arguments);
  handle_call(&c) ? trapped_return(context, c.number) : trapped_repeat(context);
  // Leaving the handler would take these changes back.
  if (number == SYS_rt_sigprocmask)
    SYS(rt_sigprocmask, SIG_BLOCK, 0, &context->uc_sigmask, 8);
  if (number == SYS_sigaltstack)
    SYS(sigaltstack, 0, &context->uc_stack);
  return false;
}
#endif
