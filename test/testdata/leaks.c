// The input names what to do with the heap. Names that begin with "lose" leak, and no others.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <threads.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef WITHOUT_INTERFACE
#define __lsan_ignore_object(p) (kept = (p))
#define __lsan_disable() return
#define __lsan_enable()
#define __lsan_register_root_region(p, n) return
#define __lsan_unregister_root_region(p, n)
#define __lsan_do_recoverable_leak_check() 0
#else
#include <sanitizer/lsan_interface.h>
#endif

#define APART __attribute__((noinline))
#define IS(name) !strcmp(what, name)

struct node {
  struct node *volatile next, *volatile other;
};

static void *volatile kept;
static struct node *volatile early, *volatile many;
static __thread void *volatile per_thread;
static pthread_key_t key;
static pthread_barrier_t ready;
static ucontext_t home, fibre;

APART static struct node *make_node(void) { return kept = calloc(1, sizeof(struct node)); }
APART static void lose_one(size_t size) { kept = malloc(size), kept = 0; }
APART static void lose_another(void) { kept = strdup("another"), kept = 0; }
APART static void lose_deeply(int depth) { depth ? lose_deeply(depth - 1) : lose_one(5), kept = 0; }

// The checks of bounds remember an array that a distance is taken from, and a block that a pointer has left.
APART static void lose_origin(void) {
  struct { char text[8]; long after; } *block = kept = malloc(16);
  kept = (void *)((uintptr_t)&early - (uintptr_t)block->text), kept = 0;
}
APART static void poke(char *block, long at) { block[at] = 1; }
APART static void lose_strayed(void) {
  char *from = kept = malloc(32), *to = kept = malloc(3000);
  poke(from, to - from);
  free(to), kept = 0;
}

// Stock LeakSanitizer takes what dead frames have left for pointers.
APART static void wipe_stack(void) {
  volatile char room[1 << 14];
  for (size_t i = 0; i < sizeof room; i++)
    room[i] = 0;
}

__attribute__((constructor)) static void before_the_snapshot(void) {
  early = make_node();
  early->next = make_node();
  for (int i = 0; i < 1000; i++) {
    struct node *n = make_node();
    n->next = many, many = n;
  }
  kept = 0;
  pthread_key_create(&key, 0);
  if (getenv("LOSE_AT_START"))
    lose_one(77), kept = 0;
}

static void *hold(void *block) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, 0);
  void *volatile on_stack = malloc(10);
  per_thread = malloc(11);
  pthread_setspecific(key, malloc(12));
  pthread_barrier_wait(&ready);
  poll(0, 0, -1);
  if (getenv("MUST_NOT_WAKE"))
    abort();
  for (;;)
    pause(), kept = on_stack, kept = block;
}

static int hold_in_c11(void *block) { return !hold(block); }
static void *give(void *unused) { return malloc(13); }

static void *churn(void *unused) {
  for (pthread_barrier_wait(&ready);;)
    free(realloc(malloc(20), 40));
}

// After a thread's function has ended, the block is only on its stack.
static void free_slowly(void *block) {
  void *volatile on_stack = block;
  for (volatile int i = 0; i < 20000; i++)
    ;
  free(on_stack);
}

static void *pass_through(void *late) {
  pthread_setspecific(*(pthread_key_t *)late, malloc(16));
  return free_slowly(malloc(17)), NULL;
}

static volatile int searched;

static void *start_many(void *late) {
  for (pthread_t threads[6]; !searched;) {
    for (int i = 0; i < 6; i++)
      pthread_create(&threads[i], 0, pass_through, late);
    for (int i = 0; i < 6; i++)
      pthread_join(threads[i], 0);
  }
  return 0;
}

static void exit_from_fibre(void) { exit(0); }

APART static void act(const char *what) {
  pthread_t thread;
  void *volatile local;
  if (IS("free")) {
    free(make_node());
  } else if (IS("keep")) {
    early->other = make_node();
    early->other->next = make_node();
    per_thread = (char *)malloc(100) + 50;
    pthread_setspecific(key, malloc(0));
    kept = malloc(1 << 20);
    return;
  } else if (IS("move")) {
    per_thread = early->next, early->next = 0;
  } else if (IS("free-early")) {
    free(early->next), early->next = 0;
  } else if (IS("exit")) {
    local = malloc(8);
    exit(local ? 0 : 1);
  } else if (IS("fibre")) {
    local = malloc(8);
    getcontext(&fibre);
    fibre.uc_stack = (stack_t){malloc(1 << 17), 0, 1 << 17};
    makecontext(&fibre, exit_from_fibre, 0);
    swapcontext(&home, &fibre);
  } else if (IS("guard")) {
    per_thread = valloc(3 * 4096);
    if (getenv("MAY_PROTECT"))
      mprotect(per_thread, 4096, PROT_NONE);
  } else if (IS("library")) {
    dlopen("libz.so.1", RTLD_NOW);
    setenv("NEW", "variable", 1);
    putenv(strdup("PUT=too"));
  } else if (IS("threads")) {
    pthread_barrier_init(&ready, 0, 4);
    pthread_create(&thread, 0, hold, malloc(9));
    pthread_create(&thread, 0, churn, 0);
    thrd_create(&thread, hold_in_c11, 0);
    pthread_barrier_wait(&ready);
    usleep(20000);
    if (__lsan_do_recoverable_leak_check())
      abort();
    usleep(20000);
  } else if (IS("come-and-go")) {
    pthread_key_t late;
    pthread_key_create(&late, free_slowly);
    pthread_create(&thread, 0, start_many, &late);
    for (int i = 0; i < 1500; i++)
      if (__lsan_do_recoverable_leak_check())
        abort();
    searched = 1;
    pthread_join(thread, 0);
  } else if (IS("unjoined")) {
    pthread_create(&thread, 0, give, 0);
    usleep(50000);
  } else if (IS("fork")) {
    if (!fork())
      exit(0);
    wait(0);
  } else if (IS("ignore")) {
    struct node *n = make_node();
    n->next = make_node();
    __lsan_ignore_object(n);
#ifdef WITHOUT_INTERFACE
    return;
#endif
  } else if (IS("disable")) {
    __lsan_disable();
    lose_one(1);
    __lsan_enable();
  } else if (IS("region") || IS("lose-region")) {
    void **region = mmap(0, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    __lsan_register_root_region(region, 8192);
    *region = malloc(14);
    munmap((char *)region + 4096, 4096);
    if (IS("lose-region"))
      __lsan_unregister_root_region(region, 8192);
  } else if (IS("lose-origin")) {
    lose_origin();
  } else if (IS("lose-strayed")) {
    lose_strayed();
  } else if (IS("lose")) {
    lose_one(7);
  } else if (IS("lose-huge")) {
    lose_one(1 << 20);
  } else if (IS("lose-two")) {
    lose_one(7), lose_another();
  } else if (!strncmp(what, "lose-deep", 9)) {
    lose_deeply(3 + atoi(what + 9));
  } else if (IS("lose-list")) {
    struct node *n = make_node();
    n->next = make_node();
  } else if (IS("lose-cycle")) {
    struct node *n = make_node();
    n->next = make_node();
    n->next->next = n;
  } else if (IS("lose-early")) {
    early->next = 0;
  } else if (IS("lose-middle")) {
    struct node *n = many;
    for (int i = 0; i < 500; i++)
      n = n->next;
    n->next = 0;
  } else if (IS("lose-child")) {
    free(early), early = 0;
  } else if (IS("lose-joined")) {
    pthread_create(&thread, 0, give, 0);
    pthread_join(thread, 0);
  } else if (IS("lose-and-ask")) {
    lose_one(7), wipe_stack();
    printf("asked: %d\n", __lsan_do_recoverable_leak_check()), fflush(stdout);
    _exit(0);
  } else if (IS("store")) {
    static void *volatile slot;
    slot = malloc(15);
  }
  kept = 0;
}

static void take(const uint8_t *data, size_t size) {
  char what[32] = {0};
  memcpy(what, data, size < sizeof what ? size : sizeof what - 1);
  if (getenv("LOSE_ALWAYS"))
    lose_another();
  act(what);
  wipe_stack();
}

#ifdef HARNESS
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) { return take(data, size), 0; }
#else
int main(void) {
  uint8_t data[32];
  take(data, read(0, data, sizeof data));
}
#endif
