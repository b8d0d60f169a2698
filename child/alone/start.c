// A checked program's way in: before its constructors, and before its main.
#include "child/alone/alone.h"
#include "child/server/hooks.h"

static void start_alone(int argc, char **argv, char **envp) {
  (void)argc, (void)argv;
  first_environment = envp;
  runtime_start_with_libc();
  if (!block->options.has_suppressions)
    return;
  // As in ASan, a wrong list ends the program now.
  open_question(ASK_REFUSAL);
  ask_parent();
  if (block->questions.refuses)
    SYS(exit_group, block->options.asan.exitcode);
  close_question();
}
__attribute__((section(START_SECTION), used)) static void (*start_alone_entry)(int, char **, char **) = start_alone;

static struct {
  main_function *main;
  void *rest[4];
} first_arguments;

static int enter_main(int argc, char **argv, char **envp) {
  int status = first_arguments.main(argc, argv, envp);
  runtime_leave_main(CALLER_STACK());
  return status;
}

static int enter_libc(int argc, char **argv, char **envp);

// The constructors run on the stack that main will have.
REPLACE(int, __libc_start_main, (main_function * main, int argc, char **argv, void *a, void *b, void *c, void *d)) {
  first_arguments = (__typeof__(first_arguments)){main, {a, b, c, d}};
  return runtime_call_main(enter_libc, argc, argv, argv + argc + 1);
}

static int enter_libc(int argc, char **argv, char **envp) {
  (void)envp;
  void **rest = first_arguments.rest;
  return REAL(__libc_start_main)(enter_main, argc, argv, rest[0], rest[1], rest[2], rest[3]);
}
