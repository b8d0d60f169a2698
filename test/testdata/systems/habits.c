// Does what its input names, and exits with 0 if that went well.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

long shared_call(long number);
int site_is_patched(void);

static char table[8 << 20] __attribute__((aligned(4096)));

// This stands for a kernel that gives huge pages unasked.
__attribute__((constructor)) static void want_huge_pages(void) { madvise(table, sizeof table, MADV_HUGEPAGE); }

static int touches_one_page(void) {
  unsigned char present[sizeof table / 4096];
  int count = 0;
  *(volatile char *)&table[sizeof table / 2] = 1;
  mincore(table, sizeof table, present);
  for (size_t i = 0; i < sizeof present; i++)
    count += present[i] & 1;
  return count < 16;
}

static void *nothing(void *argument) { return argument; }

int main(void) {
  char name[32] = "", settings[64];
  pthread_t thread;
  if (!fgets(name, sizeof name, stdin))
    return 0;
  if (!strcmp(name, "print"))
    return printf("%d %d\n", isatty(1), ioctl(1, _IOR('T', 0x2a, char[44]), settings)) < 0 || getrandom(name, 4, 0) != 4;
  if (!strcmp(name, "site"))
    return shared_call(SYS_getpid) != getpid() || shared_call(-1) != 7 || printf("patched %d\n", site_is_patched()) < 0;
  if (!strcmp(name, "huge"))
    return !touches_one_page();
  if (!strcmp(name, "high"))
    return (unsigned long)stdin < 0x600000000000;
  return pthread_create(&thread, 0, nothing, 0) || pthread_join(thread, 0) || setpriority(PRIO_PROCESS, 0, 19);
}
