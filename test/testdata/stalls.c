// Hangs and runs out of memory in many ways. The input names one.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define APART __attribute__((noinline)) static
#define MIB (1ul << 20)

static volatile unsigned long sink, forever = 1;
static void *volatile kept;

APART void hash(void) {
  for (int i = 0; i < 3000; i++)
    sink = sink * 31 + i;
}
APART void copy(void) {
  static char from[1 << 16], to[1 << 16];
  kept = memcpy(to, from, sizeof to - (sink & 1));
}
__attribute__((always_inline)) static inline void mix(int rounds) {
  for (int i = 0; i < rounds; i++)
    sink ^= i;
}
__attribute__((always_inline)) static inline void stir(int rounds) {
  for (int i = 0; i < rounds; i++)
    sink += i;
}

APART void spin(void) {
  while (forever)
    hash(), copy();
}
APART void grind(void) {
  for (int i = 0; i < 100; i++)
    hash();
}
APART void idly(void) {
  while (forever)
    grind();
}
APART void inlined(void) {
  while (forever)
    mix(5000), stir(5000);
}
APART void churn(void) {
  while (forever)
    free(kept = calloc(1, 16)), hash(), hash(), copy();
}

APART void odd(int depth);
APART void even(int depth) {
  if (depth)
    odd(depth - 1), odd(depth - 1);
  sink++;
}
APART void odd(int depth) {
  if (depth)
    even(depth - 1), even(depth - 1);
  sink++;
}
APART void recurse(void) { even(50), sink++; }
APART void recurse_deeply(void) { even(500), sink++; }

APART void nap(void) { sleep(1000), hash(); }
APART void poll_slowly(void) {
  while (forever)
    usleep(2000), hash();
}
APART void read_pipe(void) {
  int ends[2];
  char byte;
  sink = pipe(ends) || read(ends[0], &byte, 1);
}

static void ignore(int signal) { (void)signal; }
APART void deaf(void) {
  sigset_t all;
  sigfillset(&all);
  for (int s = 1; s < NSIG; s++)
    if (s != SIGSTKFLT && s != SIGTRAP)
      signal(s, ignore);
  sigprocmask(SIG_BLOCK, &all, 0);
  spin(), sink++;
}

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER, third = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both;
APART void *idle(void *unused) {
  static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
  pthread_mutex_lock(&third);
  while (forever)
    pthread_cond_wait(&never, &third);
  return unused;
}
APART void *work(void *unused) { return spin(), unused; }
APART void *forwards(void *unused) {
  pthread_mutex_lock(&first), pthread_barrier_wait(&both), pthread_mutex_lock(&second);
  return unused;
}
APART void *backwards(void *unused) {
  pthread_mutex_lock(&second), pthread_barrier_wait(&both), pthread_mutex_lock(&first);
  return unused;
}
APART void join(void *(*a)(void *), void *(*b)(void *)) {
  pthread_t threads[3];
  pthread_barrier_init(&both, 0, 2);
  pthread_create(threads, 0, idle, 0), pthread_create(threads + 1, 0, a, 0), pthread_create(threads + 2, 0, b, 0);
  pthread_join(threads[2], 0);
}
APART void threads(void) { join(idle, work); }
APART void deadlock(void) { join(forwards, backwards); }

APART void little(void) { kept = memset(malloc(1000), 1, 1000); }
APART void much(void) { kept = memset(malloc(100000), 1, 100000); }
APART void hoard(void) {
  while (forever)
    little(), much(), little();
}
APART void *hoarder(void *unused) { return hoard(), unused; }
APART void hoard_in_thread(void) { join(idle, hoarder); }
APART void map(void) {
  while (forever)
    kept = memset(mmap(0, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, MIB);
}
APART void reserve(void) {
  while (forever)
    kept = malloc(64 * MIB);
}
// It ends as soon as it has passed the tests' limit, and that memory is freed by then.
APART void peak(void) {
  char *block = kept = malloc(400 * MIB);
  struct rusage usage = {0};
  for (size_t at = 0; usage.ru_maxrss <= 301 * 1024; at += 16 * 4096)
    memset(block + at, 1, 16 * 4096), getrusage(RUSAGE_SELF, &usage);
  free(block);
}
APART void request(void) { free(kept = malloc(3000 * MIB)); }
APART void refused(void) { kept = malloc(-forever), spin(), sink++; }
APART void crash(void) { kept = malloc(8), ((char *)kept)[8] = 1; }

APART void choose(const char *name) {
#define WAY(function) {#function, function}
  static const struct {
    const char *name;
    void (*function)(void);
  } ways[] = {WAY(spin),      WAY(inlined), WAY(churn),   WAY(recurse),  WAY(recurse_deeply), WAY(nap),  WAY(poll_slowly),
              WAY(read_pipe), WAY(deaf),    WAY(threads), WAY(deadlock), WAY(hoard),          WAY(map),  WAY(hoard_in_thread),
              WAY(reserve),   WAY(request), WAY(refused), WAY(crash),    WAY(idly),           WAY(peak)};
  for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
    if (!strcmp(name, ways[i].name))
      ways[i].function();
}

#ifdef HARNESS
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char name[32] = {0};
  choose(memcpy(name, data, size < 31 ? size : 31));
  return 0;
}
#else
int main(void) {
  char name[32] = {0};
  if (read(0, name, 31) > 0)
    choose(name);
}
#endif
