// Joins the runtime to a program that was never compiled for it: its way in,
// and the plugin in the place of compiled checks, coverage and frame pointers.
#include "child/gate/gate.h"
#include "child/heap/runtime.h"
#include "child/replace/replace.h"
#include "child/server/server.h"

#include <signal.h>
#include <stdlib.h>

static main_function *guest_main;
main_function program_main __asm__("main");

int program_main(int argc, char **argv, char **envp) { return guest_main(argc, argv, envp); }

main_function *entry_for(main_function *main) {
  guest_main = main;
  return __sanshift_main;
}

// Neither the program nor its children may see us. What the user preloads stays.
static void leave_environment(char **envp) {
  static const char name[] = "LD_PRELOAD=";
  for (; *envp; envp++) {
    uptr length = 0;
    while (name[length] && (*envp)[length] == name[length])
      length++;
    if (!name[length])
      break;
  }
  char *rest = *envp;
  while (rest && *rest && *rest != ':')
    rest++;
  if (rest && *rest)
    copy_bytes(*envp = rest + 1 - (sizeof name - 1), name, sizeof name - 1);
  else
    for (; *envp; envp++)
      envp[0] = envp[1];
}

HANDLER static void on_fault(int signal, siginfo_t *info, void *context) {
  (void)info;
  struct fault f = {0};
  if (!HYPER(SERVICE_TAKE_FAULT, &f)) {
    die_of(signal);
    return;
  }
  report((struct suspicion){BUG_ACCESS, f.access, f.address, f.size, .pc = f.pc, .bp = context_bp(context),
                            .sp = f.stack_pointer ? f.stack_pointer : context_sp(context), .recoverable = true});
}

// It follows the runtime's own start.
static void join_program(int argc, char **argv, char **envp) {
  (void)argc, (void)argv;
  leave_environment(envp);
  install_handler(FAULT_SIGNAL, on_fault, SA_RESTART, 0);
  SYS(rt_sigprocmask, SIG_UNBLOCK, &(u64){signal_bit(FAULT_SIGNAL)}, 0, 8);
}
__attribute__((section(".init_array.3"), used)) static void (*join_entry)(int, char **, char **) = join_program;

// The plugin checks this, since it lies outside the runtime's code.
__attribute__((section(".text.self_test"), noinline)) void __sanshift_self_test(unsigned index) {
  volatile char *volatile bytes = malloc(16);
  bytes[index] = 1;
  free((void *)bytes);
}

uptr trace_walk(uptr *pcs, uptr room) { return HYPER(SERVICE_CALL_STACK, STACK_POINTER(), pcs, room); }

void trace_unwind(struct trace *out, uptr pc, uptr sp) {
  out->thread = thread_number;
  if (pc && !holds(runtime_code(), pc))
    out->pcs[out->depth++] = pc;
  out->depth += HYPER(SERVICE_CALL_STACK, pc ? sp : STACK_POINTER(), out->pcs + out->depth, MAX_FRAMES - out->depth);
}

u8 *edge_map;
void edges_attach(void) { HYPER(SERVICE_COUNT_EDGES, 0); }
void edges_resume(void) { edges_attach(); }

u32 gate_answer(const u8 *map, uptr size) {
  (void)map, (void)size;
  return HYPER(SERVICE_GATE, 0);
}
