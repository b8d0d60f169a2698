// Runs the program that stdin names: "SEED 1" for its bad twin, "SEED 0" for its good one.
// With an argument, it forks for each such line, and prints the wait status.
#include "support.h"

#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
  unsigned long seed;
  int bad, status;
  while (scanf("%lu %d", &seed, &bad) == 2) {
    if (argc == 1)
      return run_program(seed, bad);
    pid_t child = fork();
    if (child == 0) {
      alarm(60);
      _exit(run_program(seed, bad));
    }
    if (child < 0 || waitpid(child, &status, 0) < 0)
      return 2;
    printf("%d\n", status);
  }
  return argc == 1 ? 2 : 0;
}
