// A program with a long start-up: it reads ./settings, loads a library, maps memory, prints, and may start a pool of threads.
// Then it does what its input says.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sanitizer/asan_interface.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define POOL 6

static sem_t work, done;
static pthread_t pool[POOL], spinner;
static pthread_mutex_t owned = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static volatile int stopping, exits;
static int table[1000], jobs;
static char *arena;

static void *serve(void *index) {
  // Its id is in the lock.
  if (!index)
    pthread_mutex_lock(&owned);
  for (sem_post(&done); sem_wait(&work) == 0 && !stopping; sem_post(&done)) {
    if (exits)
      exit(7);
    free(malloc(++jobs));
  }
  return (void *)(long)(index ? 0 : pthread_mutex_unlock(&owned));
}

static void *spin(void *unused) {
  while (!stopping)
    free(malloc(8)), sched_yield();
  return unused;
}

int main(int argc, char **argv) {
  char setting[16] = "", name[32] = "";
  unsigned dice;
  struct stat status = {0};
  struct rlimit limit = {0, 0};
  int threads = getenv("POOL") ? POOL : 0;
  chdir(getenv("FOLDER"));
  getentropy(&dice, sizeof dice);
  setrlimit(RLIMIT_CORE, &limit);
  // The size is asked for by another path.
  if (getenv("SIZE"))
    stat(strcat(strcpy((char[4096]){0}, "/proc/self/root"), argv[1]), &status);
  int settings = open("settings", O_RDONLY);
  read(settings, setting, 2);
  void *library = dlopen("libanl.so.1", RTLD_NOW);
  arena = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASAN_POISON_MEMORY_REGION(arena + (1 << 19), 64);
  for (int i = 0; i < 1000; i++)
    table[i] = i % 3 ? i : rand();
  for (long i = 0; i < threads; i++)
    pthread_create(&pool[i], NULL, serve, (void *)i), sem_wait(&done);
  usleep(4000);
  // It may not have begun to run by the snapshot.
  if (threads)
    pthread_create(&spinner, NULL, spin, NULL);
  printf("started\n");
  fflush(stdout);

  fgets(name, sizeof name, argc > 1 ? fopen(argv[1], "r") : stdin);
  read(settings, setting + 2, 2);
  getrlimit(RLIMIT_CORE, &limit);
  printf("%s %ld %d %d %d %lu %d\n", setting, status.st_size, table[999]++, arena[9]++, jobs, limit.rlim_max, __asan_address_is_poisoned(arena + (1 << 19)));
  exits = !strcmp(name, "exits");
  for (int i = 0; threads && strcmp(name, "idle") && i < 3; i++)
    sem_post(&work), sem_wait(&done);
  if (!strcmp(name, "dice"))
    printf("%u\n", dice);
  if (!strcmp(name, "overflows"))
    ((volatile char *)malloc(8))[8] = 1;
  if (!strncmp(name, "set ", 4))
    write(open("settings", O_WRONLY), name + 4, 4);
  if (!strcmp(name, "tidies")) {
    stopping = 1;
    for (int i = 0; i < threads; i++)
      sem_post(&work);
    for (long i = 0, result; i < threads; i++)
      pthread_join(pool[i], (void **)&result), printf("%ld ", result);
    printf("%d %d %d %d\n", threads && pthread_join(spinner, NULL), dlclose(library), munmap(arena, 1 << 20), close(settings));
  }
  return jobs;
}
