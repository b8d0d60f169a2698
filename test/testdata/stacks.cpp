// A use after free, on stacks that have no frame pointers and that a longjmp and an exception have cut short.
#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <sys/syscall.h>
#include <unistd.h>

#define APART extern "C" __attribute__((noipa))
static jmp_buf back;

APART void jumper() { longjmp(back, 1); }
APART void thrower() { throw 1; }
APART char *allocate() { return static_cast<char *>(calloc(1, 40)); }
APART void release(char *block) { free(block); }

APART int touch(volatile char *block) {
  if (!setjmp(back))
    jumper();
  return block[3];
}

APART int outer() {
  try {
    thrower();
  } catch (int) {
  }
  char *block = allocate();
  release(block);
  return touch(block);
}

int main(int argc, char **argv) {
  sigset_t all;
  sigfillset(&all);
  if (argc > 1 && *argv[1] == 'l')
    sigprocmask(SIG_BLOCK, &all, nullptr);
  if (argc > 1 && *argv[1] == 'k')
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, nullptr, 8);
  outer();
}
