// crasher INPUT TALLY: adds a byte to the tally for each run, and crashes as the input's first byte says.
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static volatile int runs, detour;

int main(int argc, char **argv) {
  char input[2] = "";
  struct sigaction old;
  read(open(argv[1], O_RDONLY), input, sizeof input);
  write(open(argv[2], O_WRONLY | O_APPEND), ".", 1);
  // A crash must leave nothing behind, and the handler that catches it must not show.
  if (runs++ || (sigaction(SIGFPE, NULL, &old) == 0 && old.sa_handler != SIG_DFL))
    return 1;
  volatile char *volatile block = malloc(8);
  if (input[1] == '+')
    detour++;
  if (input[0] == 'o')
    block[8] = 1;
  if (input[0] == 'd')
    return runs / detour;
  if (input[0] == 'a')
    abort();
  return 0;
}
