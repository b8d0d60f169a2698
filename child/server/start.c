// A variant's way in: before the program's constructors, and before its main.
#include "child/server/server.h"

#include <sys/prctl.h>

__attribute__((weak, visibility("default"))) const char *__asan_default_options(void);

static void start(int argc, char **argv, char **envp) {
  rewind_reserve();
  block_attach();
  runtime_start_with_libc();
  if (!has_parent) {
    // `sanshift build` asks once, so that no variant has to parse options.
    if (argc == 2 && same_text(argv[1], "--sanshift-default-options")) {
      print_text(__asan_default_options ? __asan_default_options() : "");
      SYS(exit_group, 0);
    }
    return;
  }

  // What the parent added for the loader must not reach the program or its children.
  uptr count = 0;
  while (envp[count])
    count++;
  envp[count - smaller(count, mailbox->extra_env)] = 0;
  HOST_SYS(close_range, FD_EXECUTABLE, block->options.serve ? ~0u : FD_PLUGIN, 0);
  const char *name = argv[0];
  for (const char *at = name; at && *at; at++)
    if (*at == '/')
      name = at + 1;
  SYS(prctl, PR_SET_NAME, name);
}

// A stock sanitizer goes first, and may start the process again.
#ifdef STOCK
__attribute__((section(".init_array.2")))
#else
__attribute__((section(START_SECTION)))
#endif
__attribute__((used)) static void (*start_entry)(int, char **, char **) = start;

// The start files call __sanshift_main in its place.
int program_main(int argc, char **argv, char **envp) __asm__("main");

void __sanshift_self_test(unsigned index);

static int enter_main(int argc, char **argv, char **envp) {
  if (block->options.self_test) {
    __sanshift_self_test(block->options.self_test);
    SYS(exit_group, 0);
  }
  if (!block->options.deferred)
    serve();
  return program_main(argc, argv, envp);
}

EXPORT int __sanshift_main(int argc, char **argv, char **envp) {
  static bool entered; // a C program may call its main
  if (entered)
    return program_main(argc, argv, envp);
  entered = true;
  return runtime_call_main(enter_main, argc, argv, envp);
}

// A fork would lose the thread, so the template must begin before there is one.
void before_thread(void) { serve(); }
