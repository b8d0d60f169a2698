// A program for -fsanitize=address. Each letter of its argument is one step.
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

char *volatile kept;
static volatile int children_ended;

static void count_child(int signal) { children_ended++; }

#define STEP __attribute__((noinline)) static void
STEP overflow(void) { kept = malloc(4), kept[4] = 1, free(kept); }
STEP underflow(void) { kept = malloc(4), kept[-1] = 1, free(kept); }
STEP in_subprocess(void) { kept = malloc(4), kept[5] = 1, free(kept); }
STEP lose_first(void) { kept = malloc(11), kept = 0; }
STEP lose_second(void) { kept = malloc(22), kept = 0; }
STEP escape(void) {
  char local[8];
  kept = local;
}
STEP wipe_stack(void) {
  volatile char dead[70000];
  for (int i = 0; i < sizeof dead; i++)
    dead[i] = 0;
}

#ifdef BUILT_IN
const char *__asan_default_options(void) { return "exitcode=9:detect_leaks=0"; }
#endif

int main(int argc, char **argv) {
  signal(SIGCHLD, count_child);
  for (char *step = argv[1]; *step; step++) {
    switch (*step) {
    case 'o': overflow(); break;
    case 'u': underflow(); break;
    case 'l': lose_first(), lose_second(), wipe_stack(); break;
    case 'r': escape(), *kept = 1; break;
    case 'n': *(volatile char *)0 = 1; break;
    case 'h': kept = malloc(3 << 20), printf("%s\n", kept ? "served" : "refused"), free(kept); break;
    case 'c': // as a daemon does
      for (int fd = 3; fd < 300; fd++)
        dup2(1, fd);
      break;
    case 'f':
      if (fork() == 0)
        in_subprocess(), _exit(0);
      wait(0), children_ended = 0;
      break;
    case 'w': printf("children: %d, %d; next descriptor: %d\n", wait(0) >= 0 || errno != ECHILD, children_ended, dup(0)); break;
    }
  }
}
