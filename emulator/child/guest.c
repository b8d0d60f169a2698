// Joins the runtime to a program that was never compiled for it: its way in,
// and the plugin in the place of compiled checks, coverage and frame pointers.
#include "emulator/child/guest.h"
#include "child/gate/gate.h"

#include <link.h>
#include <stdlib.h>

volatile u8 guest_has_threads;

static main_function *guest_main;

int program_main(int argc, char **argv, char **envp) { return guest_main(argc, argv, envp); }

main_function *entry_for(main_function *main) {
  guest_main = host.restarts_libc ? static_main : main;
  return __sanshift_main;
}

// Neither the program nor its children may see us. What the user preloads stays.
static void leave_environment(char **envp) {
  static const char name[] = "LD_PRELOAD=";
  while (*envp && !starts_with(*envp, name))
    envp++;
  char *rest = *envp;
  while (rest && *rest && *rest != ':')
    rest++;
  if (rest && *rest)
    copy_bytes(*envp = rest + 1 - (sizeof name - 1), name, sizeof name - 1);
  else
    for (; *envp; envp++)
      envp[0] = envp[1];
}

// Where to go on in the handler of the fault that is being reported, under a debugger.
static void *in_handler[RESUME_POINT_WORDS];
static bool is_in_handler;

// gdb sees only the signals that QEMU delivers. One that is blocked arrives when the handler returns.
static void stop_debugger(void) {
  SYS(rt_sigaction, SIGABRT, &(struct kernel_action){0}, 0, 8);
  SYS(rt_sigprocmask, is_in_handler ? SIG_BLOCK : SIG_UNBLOCK, &(u64){signal_bit(SIGABRT)}, 0, 8);
  SYS(tgkill, SYS(getpid, 0), SYS(gettid, 0), SIGABRT);
  if (is_in_handler)
    resume_point_jump(in_handler);
}

HANDLER static void on_fault(int signal, siginfo_t *info, void *context) {
  (void)info;
  struct fault f = {0};
  if (!HYPER(SERVICE_TAKE_FAULT, &f)) {
    die_of(signal);
    return;
  }
  if ((is_in_handler = block->guest.debugged) && resume_point_save(in_handler)) {
    sigdelset(&((ucontext_t *)context)->uc_sigmask, SIGABRT);
    if (f.pc)
      context_jump(context, context_code(context) - context_pc(context) + f.pc);
    return;
  }
  report((struct bug_info){BUG_ACCESS, f.access, f.address, f.size, .pc = f.pc, .bp = context_bp(context),
                           .sp = f.stack_pointer ? f.stack_pointer : context_sp(context), .recoverable = true});
  is_in_handler = false;
}

static uptr program_bias;

// It precedes the runtime's own start, in which libc may allocate.
static void redirect_program(void) {
  block_attach();
  redirect_functions(program_bias = host.restarts_libc ? static_load() : _r_debug.r_map->l_addr);
}
__attribute__((section(".init_array.1"), used)) static void (*redirect_entry)(void) = redirect_program;

// It follows the runtime's own start.
static void join_program(int argc, char **argv, char **envp) {
  (void)argc, (void)argv;
  leave_environment(envp);
  install_handler(FAULT_SIGNAL, on_fault, SA_RESTART, 0);
  if (block->guest.debugged) {
    install_handler(DEBUGGED_FAULT_SIGNAL, on_fault, SA_RESTART, 0);
    death_callback = stop_debugger;
  }
  SYS(rt_sigprocmask, SIG_UNBLOCK, &(u64){signal_bit(FAULT_SIGNAL)}, 0, 8);
}
__attribute__((section(".init_array.3"), used)) static void (*join_entry)(int, char **, char **) = join_program;

// The plugin checks this, since it lies outside the runtime's code.
__attribute__((section(".text.self_test"), noinline)) static void write_to_block(unsigned index) {
  volatile char *volatile bytes = malloc(16);
  bytes[index] = 1;
  free((void *)bytes);
}

static void test_in_static_main(void) {
  write_to_block(block->options.self_test);
  SYS(exit_group, 0);
}

// A static program runs the test in place of its main, which also shows that its libc starts.
void __sanshift_self_test(unsigned index) {
  if (host.restarts_libc && block->guest.main &&
      write_patch(far_jump((void *)(program_bias + (uptr)block->guest.main), test_in_static_main)))
    static_main(1, (char *[]){(char *)block->guest.path, 0}, (char *[]){0});
  write_to_block(index);
}

uptr trace_walk(uptr *pcs, uptr room) { return HYPER(SERVICE_CALL_STACK, STACK_POINTER(), pcs, room); }

void trace_unwind(struct trace *out, uptr pc, uptr sp) {
  out->thread = thread_number;
  if (pc && !holds(runtime_code(), pc))
    out->pcs[out->depth++] = pc;
  uptr callers[MAX_FRAMES] = {0};
  uptr count = HYPER(SERVICE_CALL_STACK, sp ? sp : STACK_POINTER(), callers, MAX_FRAMES - out->depth);
  for (uptr i = 0; i < count; i++)
    out->pcs[out->depth++] = callers[i];
}

void edges_resume(void) { HYPER(SERVICE_COUNT_EDGES, true); }
void edges_detach(void) { HYPER(SERVICE_COUNT_EDGES, false); }

// The plugin has its own view of the map. This one is for a harness, which may clear it.
void edges_attach(void) {
  edges_resume();
  if (block->options.coverage_id >= 0 &&
      call_failed((long)(edge_map = (u8 *)SYS(shmat, block->options.coverage_id, 0, 0))))
    fail("cannot attach the coverage map: allow System V shared memory");
}

u32 gate_answer(const u8 *map, uptr size) {
  (void)map, (void)size;
  return HYPER(SERVICE_GATE, 0);
}
