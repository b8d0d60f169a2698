// Writes a function and calls it, once or for ever, in anonymous memory or over a file's.
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#ifdef __aarch64__
static const char returns[] = "\xc0\x03\x5f\xd6";
#else
static const char returns[] = "\xc3";
#endif

int main(int argc, char **argv) {
  int how = getchar(), fd = how == 'f' ? open(argv[0], O_RDONLY) : -1;
  char *code = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
  do {
    mprotect(code, 4096, PROT_READ | PROT_WRITE);
    memcpy(code, returns, sizeof returns);
    mprotect(code, 4096, PROT_READ | PROT_EXEC);
    __builtin___clear_cache(code, code + sizeof returns);
    ((void (*)(void))code)();
  } while (how != 'o');
  return argc - 1;
}
