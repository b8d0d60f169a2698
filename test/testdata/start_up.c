// A program with a long start-up: it reads ./settings, loads a library, maps memory, prints, and may start a pool of threads or make channels.
// Then it does what its input says.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sanitizer/asan_interface.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define POOL 6
#define GUARD_INSTALL 102

static sem_t work, done;
static pthread_t pool[POOL], spinner;
static pthread_mutex_t owned = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static volatile int stopping, exits;
static int table[1000], jobs;
static char *arena;
// A search for leaks has to step over this guard page.
static char fenced[2 * 4096] __attribute__((aligned(4096)));
__attribute__((constructor)) static void fence(void) { madvise(fenced, 4096, GUARD_INSTALL); }

static pthread_mutex_t *shared_lock;
static int found_pending;

static void *serve(void *index) {
  sigset_t set;
  sigemptyset(&set), sigaddset(&set, SIGUSR1), pthread_sigmask(SIG_BLOCK, &set, NULL);
  // Its id is in the lock.
  if (!index)
    pthread_mutex_lock(&owned);
  for (sem_post(&done); sem_wait(&work) == 0 && !stopping; sem_post(&done)) {
    if (exits)
      exit(7);
    // An input's first job finds no signal pending, though each job leaves one.
    if (!jobs)
      sigpending(&set), found_pending = sigismember(&set, SIGUSR1);
    if (!jobs && shared_lock)
      pthread_mutex_lock(shared_lock);
    raise(SIGUSR1);
    free(malloc(++jobs));
  }
  return (void *)(long)(index ? 0 : pthread_mutex_unlock(&owned));
}

static void *spin(void *unused) {
  while (!stopping)
    free(malloc(8)), sched_yield();
  return unused;
}

static int ends[2], pair[2], counter, events;

static void make_channels(void) {
  pipe2(ends, O_NONBLOCK);
  socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair);
  counter = eventfd(0, EFD_NONBLOCK), events = epoll_create1(0);
  epoll_ctl(events, EPOLL_CTL_ADD, ends[0], &(struct epoll_event){EPOLLIN | EPOLLONESHOT, {.u64 = 1ul << 40}});
  epoll_ctl(events, EPOLL_CTL_ADD, counter, &(struct epoll_event){EPOLLIN | EPOLLET, {.u64 = 2}});
  write(pair[0], "ab", 2);
  poll(&(struct pollfd){pair[1], POLLIN}, 1, -1);
  read(pair[1], (char[2]){0}, getenv("UNREAD") ? 1 : 2);
}

static void use_channels(const char *name) {
  struct epoll_event ready[4];
  char bytes[8];
  printf("%ld %ld ", read(ends[0], bytes, 8), read(pair[1], bytes, 8));
  write(ends[1], "x", 1), write(pair[0], "y", 1), eventfd_write(counter, 3);
  for (int i = 0, count = epoll_wait(events, ready, 4, 0); i < count; i++)
    printf("%lx ", ready[i].data.u64);
  if (!strcmp(name, "works"))
    epoll_ctl(events, EPOLL_CTL_DEL, counter, NULL), epoll_ctl(events, EPOLL_CTL_ADD, pair[1], &(struct epoll_event){EPOLLIN, {.u64 = 3}});
  if (!strcmp(name, "closes"))
    close(ends[1]), read(ends[0], bytes, 8), printf("%ld ", read(ends[0], bytes, 8));
}

static long milliseconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

int main(int argc, char **argv) {
  char setting[16] = "", name[32] = "";
  // No trap sees this, so a late snapshot holds it.
  unsigned dice = __builtin_ia32_rdtsc();
  struct stat status = {0};
  struct rlimit limit = {0, 0};
  int threads = getenv("POOL") ? POOL : 0;
  chdir(getenv("FOLDER"));
  setrlimit(RLIMIT_CORE, &limit);
  // The size is asked for by another path.
  if (getenv("SIZE"))
    stat(strcat(strcpy((char[4096]){0}, "/proc/self/root"), argv[1]), &status);
  int settings = open("settings", O_RDONLY);
  read(settings, setting, 2);
  void *library = dlopen("libanl.so.1", RTLD_NOW);
  arena = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASAN_POISON_MEMORY_REGION(arena + (1 << 19), 64);
  // A guard page, as glibc 2.43 gives each thread.
  madvise(arena + 4096, 4096, GUARD_INSTALL);
  for (int i = 0; i < 1000; i++)
    table[i] = i % 3 ? i : rand();
  for (long i = 0; i < threads; i++)
    pthread_create(&pool[i], NULL, serve, (void *)i), sem_wait(&done);
  usleep(4000);
  if (getenv("CHANNELS"))
    make_channels();
  long started = milliseconds();
  // It may not have begun to run by the snapshot.
  if (threads)
    pthread_create(&spinner, NULL, spin, NULL);
  printf("started\n");
  fflush(stdout);

  fgets(name, sizeof name, argc > 1 ? fopen(argv[1], "r") : stdin);
  read(settings, setting + 2, 2);
  getrlimit(RLIMIT_CORE, &limit);
  printf("%s %ld %d %d %d %lu %d\n", setting, status.st_size, table[999]++, arena[9]++, jobs, limit.rlim_max, __asan_address_is_poisoned(arena + (1 << 19)));
  if (events)
    use_channels(name);
  if (!strcmp(name, "clock")) {
    long until = milliseconds() + 3;
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &(struct timespec){until / 1000, until % 1000 * 1000000}, NULL);
    printf("%s\n", milliseconds() < until ? "early" : until - started < 300 ? "fresh" : "late");
  }
  if (!strcmp(name, "locks")) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes), pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(shared_lock = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0), &attributes);
  }
  if (!strcmp(name, "schedules"))
    pthread_setschedparam(pool[0], SCHED_BATCH, &(struct sched_param){0});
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
  return jobs + 10 * found_pending;
}
