// A variant's way in: before the program's constructors, and before its main.
#include "child/identity/identity.h"
#include "child/server/server.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>

__attribute__((weak, visibility("default"))) const char *__asan_default_options(void), *__lsan_default_options(void),
    *__lsan_default_suppressions(void), *__asan_default_suppressions(void);

static void print_default(const char *(*function)(void)) {
  const char *text = function ? function() : "";
  SYS(write, 2, text, text_size(text) + 1);
}

static void start(int argc, char **argv, char **envp) {
  static bool started;
  (void)envp;
  if (started)
    return;
  started = true;
  rewind_reserve();
  block_attach();
  runtime_start_with_libc();
  if (!has_parent) {
    // `sanshift build` asks once, so that no variant has to parse options.
    if (argc == 2 && same_text(argv[1], "--sanshift-default-options")) {
      print_default(__asan_default_options);
      print_default(__lsan_default_options);
      print_default(__lsan_default_suppressions);
      print_default(__asan_default_suppressions);
      SYS(exit_group, 0);
    }
    return;
  }

  environment_start(argv + argc + 1);
  name_start(argv);
  if (template_to_be)
    close_descriptors(FD_EXECUTABLE, block->options.serve ? ~0u : FD_PLUGIN);
  // One write would have a huge page cleared or copied for each fork, and restored after each input.
  if (block->options.serve)
    HOST_SYS(prctl, PR_SET_THP_DISABLE, 1);
}

// A stock sanitizer goes first, and may start the process again.
#ifdef STOCK
__attribute__((section(".init_array.2")))
#else
__attribute__((section(START_SECTION)))
#endif
__attribute__((used)) static void (*start_entry)(int, char **, char **) = start;

static int enter_main(int argc, char **argv, char **envp) {
  if (block->options.self_test) {
    __sanshift_self_test(block->options.self_test);
    SYS(exit_group, 0);
  }
  if (!block->options.deferred)
    serve();
  int status = program_main(argc, argv, envp);
  runtime_leave_main(CALLER_STACK());
  return status;
}

EXPORT int __sanshift_main(int argc, char **argv, char **envp) {
  static bool entered; // a C program may call its main
  if (entered)
    return program_main(argc, argv, envp);
  entered = true;
  return runtime_call_main(enter_main, argc, argv, envp);
}

static struct {
  main_function *main;
  void *rest[4];
} libc_arguments;

static int start_libc(int argc, char **argv, char **envp);

// Ours comes before a preloaded one, and before the program's constructors.
REPLACE(int, __libc_start_main, (main_function * main, int argc, char **argv, void *a, void *b, void *c, void *d)) {
  libc_arguments = (__typeof__(libc_arguments)){entry_for(main), {a, b, c, d}};
  start(argc, argv, 0);
  return runtime_call_main(start_libc, argc, argv, argv + argc + 1);
}

static bool is_in_libc(void *function) {
  Dl_info own = {0}, libc = {0};
  return dladdr(function, &own) && dladdr(gnu_get_libc_version, &libc) && own.dli_fbase == libc.dli_fbase;
}

static int start_libc(int argc, char **argv, char **envp) {
  (void)envp;
  // Not sooner, since it needs libc to have started.
  network_start();
  // A preloaded __libc_start_main may build argv from the input, as AFL++'s argv fuzzing does. It then has to run for
  // each input, so the snapshot comes first.
  if (block->options.serve && !block->options.deferred && !is_in_libc(REAL(__libc_start_main)))
    serve();
  void **rest = libc_arguments.rest;
  return REAL(__libc_start_main)(libc_arguments.main, argc, argv, rest[0], rest[1], rest[2], rest[3]);
}
