// Starts itself again with a new variable, before its first input.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
  if (!getenv("READY") && setenv("READY", "1", 1) == 0)
    return execv("/proc/self/exe", argv);
  __AFL_INIT();
  return getchar();
}
