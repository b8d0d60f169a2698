// Gets hold of its input before main, in the way that $HOLD names. The input "B" is a bug, and any other gives its first byte as the status.
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static int source = -1, ask[2], tell[2];
static const volatile char *mapped;
static char *path;

__attribute__((constructor)) static void hold(int argc, char **argv) {
  const char *how = getenv("HOLD");
  path = argc > 1 ? argv[1] : "/dev/stdin";
#define IS(name) (strcmp(how, name) == 0)
  for (int i = 0; IS("late") && i < 40; i++)
    open("/etc/passwd", O_RDONLY);
  if (IS("helper")) {
    if (pipe(ask) || pipe(tell) || fork()) {
      source = tell[0];
      return;
    }
    for (char byte; read(ask[0], &byte, 1) == 1;) {
      int fd = open(path, O_RDONLY);
      if (read(fd, &byte, 1) < 0 || write(tell[1], &byte, 1) < 0 || close(fd))
        break;
    }
    _exit(0);
  }
  source = argc > 1 || IS("opened") || IS("late") ? open(path, O_RDONLY) : dup(0);
  if (IS("high") || IS("mapped") || IS("stdin")) {
    int old = source;
    mapped = IS("mapped") ? mmap(NULL, 4096, PROT_READ, MAP_SHARED, old, 0) : NULL;
    source = IS("high") ? fcntl(old, F_DUPFD, 300) : IS("stdin") ? dup2(old, 0) : -1;
    close(old);
  }
  if (IS("moved"))
    dup2(open("/dev/null", O_RDONLY), 0);
}

int main(int argc, char **argv) {
  char first = mapped ? *mapped : 0, other;
  if ((ask[1] && write(ask[1], "", 1) != 1) || (!mapped && read(source, &first, 1) != 1))
    return 1;
  if (strcmp(getenv("HOLD"), "moved") == 0 && read(0, &other, 1) != 0)
    return 2;
  if (first == 'd' && argc > 1)
    unlink(path);
  volatile char *block = malloc(8);
  block[first == 'B' ? 8 : 0] = 1;
  return first;
}
