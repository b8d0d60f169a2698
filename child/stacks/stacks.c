// Keeps track of the program's stacks, and moves the main one into the window.
#include "child/stacks/stacks.h"
#include "child/replace/replace.h"

#include <link.h>
#include <sys/resource.h>
#include <unistd.h>

#define STACK_GUARD MIB(1)

THREAD_LOCAL struct range thread_stack;
THREAD_LOCAL u32 thread_number;
struct range window_stack;

// The stacks of the most recent fibres. For a longjmp within one that has been forgotten, the distance decides. The
// list has its own mapping, since among the globals it would keep a leaked stack reachable.
#define MAX_FIBRES 64
static struct range *fibres;
static u32 fibre_count;

extern char **environ;

// Garbage collectors read this, and so does libc when it is asked for the main thread's stack. The loader keeps its
// own.
EXPORT void *__libc_stack_end;

// Runaway recursion must hit the guard where it would in the plain program.
// An unlimited stack is cut short, as ASan does, or it would pass for a hang.
static void grow_to(uptr limit) {
  uptr size = limit == (uptr)RLIM_INFINITY ? MIB(64) : round_up(smaller(limit, STACK_SPACE - STACK_GUARD), PAGE);
  uptr begin = STACK_TOP - size;
  if (begin >= window_stack.begin)
    return;
  reserve(begin - STACK_GUARD, window_stack.begin - begin, PROT_NONE);
  // This goes through libc, so that a rewinding child sees it.
  syscall(SYS_mprotect, begin, window_stack.begin - begin, PROT_READ | PROT_WRITE);
  window_stack.begin = begin;
}

void stacks_start(void) {
  fibres = reserve(0, PAGE, PROT_READ | PROT_WRITE);
  window_stack = (struct range){STACK_TOP, STACK_TOP};
  reserve(STACK_TOP - STACK_GUARD, STACK_GUARD, PROT_NONE);
  uptr limit[2] = {0};
  SYS(getrlimit, RLIMIT_STACK, limit);
  grow_to(limit[0]);
  __libc_stack_end = *(void **)find_in_libc("__libc_stack_end");
  uptr top = round_up((uptr)__libc_stack_end, PAGE);
  thread_stack = (struct range){top - (STACK_TOP - window_stack.begin), top};
}

// Programs that recurse deeply raise their own limit, whose first word is the soft one.
#define SETS_LIMIT(name)                                                                                               \
  REPLACE(int, name, (int resource, const uptr *limit)) {                                                              \
    int result = REAL(name)(resource, limit);                                                                          \
    if (result == 0 && resource == RLIMIT_STACK && limit)                                                              \
      grow_to(*limit);                                                                                                 \
    return result;                                                                                                     \
  }
SETS_LIMIT(setrlimit)
SETS_LIMIT(setrlimit64)

#define SETS_LIMIT_OF_PROCESS(name)                                                                                    \
  REPLACE(int, name, (int pid, int resource, const uptr *limit, void *old)) {                                          \
    int result = REAL(name)(pid, resource, limit, old);                                                                \
    if (result == 0 && resource == RLIMIT_STACK && limit && (!pid || pid == SYS(getpid, 0)))                           \
      grow_to(*limit);                                                                                                 \
    return result;                                                                                                     \
  }
SETS_LIMIT_OF_PROCESS(prlimit)
SETS_LIMIT_OF_PROCESS(prlimit64)

// The kernel leaves argc, the arguments, the variables and the auxiliary vector at the top of the stack.
static char **end_of_vectors(char **envp) {
  while (*envp++) {
  }
  ElfW(auxv_t) *entry = (ElfW(auxv_t) *)envp;
  while (entry++->a_type != AT_NULL) {
  }
  return (char **)entry;
}

// The arguments and the environment move with the stack, because some programs measure its depth from them.
int call_main_in_window(int (*main)(int, char **, char **), int argc, char **argv, char **envp) {
  if (holds(window_stack, STACK_POINTER()))
    return main(argc, argv, envp);
  char **top = (char **)(STACK_TOP - 64);
  // The first stack is known only up to the page's end above argc.
  if (envp == argv + argc + 1 && holds(thread_stack, (uptr)(argv - 2))) {
    uptr size = (uptr)end_of_vectors(envp) - (uptr)(argv - 1);
    top = (char **)round_down((uptr)top - size, 16);
    copy_bytes(top, argv - 1, size);
    argv = top + 1;
    if (environ == envp)
      environ = argv + argc + 1;
    envp = argv + argc + 1;
  }
  __libc_stack_end = top;
  return call_main_on_stack(argc, argv, envp, main, (uptr)top);
}

void remember_fibre(uptr begin, uptr size) {
  struct range stack = {begin, begin + size};
  if (!fibres || stack.end == window_stack.end || stack.end == thread_stack.end)
    return;
  for (struct range *known = fibres; known < fibres + MAX_FIBRES; known++) {
    if (known->begin == stack.begin && known->end == stack.end)
      return;
    if (known->begin < stack.end && stack.begin < known->end)
      *known = (struct range){0};
  }
  fibres[__atomic_fetch_add(&fibre_count, 1, __ATOMIC_RELAXED) % MAX_FIBRES] = stack;
}

struct range stack_around(uptr address) {
  // A fibre's stack may be an array on another stack, so these come first.
  for (uptr i = 0; i < smaller(fibre_count, MAX_FIBRES); i++)
    if (holds(fibres[i], address))
      return fibres[i];
  if (holds(window_stack, address))
    return window_stack;
  return holds(thread_stack, address) ? thread_stack : (struct range){0};
}
