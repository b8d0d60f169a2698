// habits HABIT FILE: a small parser with one of the habits of real programs.
#include "read_input.h"

#include <dlfcn.h>
#include <iconv.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define POOL 4

static unsigned char *bytes;
static size_t size;
static sem_t work, done;

static void *parse(void *unused) {
  volatile int depth = 0, words = 0;
  for (size_t i = 0; i < size; i++) {
    if (bytes[i] == '(')
      depth++;
    else if (bytes[i] == ')' && depth)
      depth--;
    else if (bytes[i] == ' ')
      words++;
  }
  return unused;
}

static void *serve(void *unused) {
  for (; sem_wait(&work) == 0; sem_post(&done))
    parse(unused);
  return unused;
}

// It takes 5 ms in any build, and leaves a table of 1 MiB.
static void build_tables(void) {
  static void *volatile table;
  table = memset(malloc(1 << 20), 1, 1 << 20);
  usleep(5000);
}

int main(int argc, char **argv) {
#define HAS(habit) (argc == 3 && strcmp(argv[1], habit) == 0)
  pthread_t threads[POOL];
  for (int i = 0; HAS("pool") && i < POOL; i++)
    pthread_create(&threads[i], NULL, serve, NULL);
  if (HAS("start-up"))
    build_tables();
  bytes = read_input(argv[argc - 1], &size);
  parse(NULL);
  // The others come after the input, where no snapshot can spare them.
  for (int i = 0; HAS("pool") && i < 2; i++)
    sem_post(&work), sem_wait(&done);
  for (int i = 0; HAS("threads") && i < 2; i++)
    pthread_create(&threads[i], NULL, parse, NULL);
  for (int i = 0; HAS("threads") && i < 2; i++)
    pthread_join(threads[i], NULL);
  if (HAS("dlopen"))
    dlclose(dlopen("libz.so.1", RTLD_NOW));
  if (HAS("iconv"))
    iconv_close(iconv_open("UTF-8", "ISO-8859-15"));
  if (HAS("setrlimit"))
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  if (HAS("system"))
    return system("exit");
  if (HAS("unrewound")) // no worker can take this back
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0));
  return 0;
}
