// A checked program looks each of libc's functions up at its first call. The program must not notice.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef PLUGIN
// The loader holds its lock while this waits for a thread's first calls.
static void *call(void *semaphore) { return sem_post(semaphore), NULL; }
__attribute__((constructor)) static void start(void) {
  static sem_t semaphore;
  pthread_t thread;
  pthread_create(&thread, 0, call, &semaphore);
  pthread_join(thread, 0);
}
#elif defined(PRELOADED)
int rand_r(unsigned *seed) { return 42; }
#else
int main(int argc, char **argv) {
  const char *message = dlopen("/none", RTLD_NOW) ? "" : dlerror();
  errno = 7;
  if (strspn(message, "/eno") != 5 || errno != 7)
    return 1;
  // The vDSO's function of this name would return the error itself.
  if (clock_gettime(-1000, &(struct timespec){0}) != -1)
    return 2;
  // Its oldest version takes no null.
  char *path = realpath(".", 0);
  if (!path)
    return 3;
  free(path);
  return !dlopen(argv[1], RTLD_NOW) ? 4 : rand_r(&(unsigned){0}) != 42 ? 5 : 0;
}
#endif
