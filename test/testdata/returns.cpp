// The input names a way to leave a function. With "!" after it, that function's variable is then used.
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <pthread.h>
#include <sanitizer/asan_interface.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define IS(name) !strcmp(what, name)

extern "C" void escape_from_library(char *volatile *out);

#ifdef LIBRARY
void escape_from_library(char *volatile *out) {
  char local[24] = "library";
  *out = local;
}
#else
static char *volatile escaped;
static __thread char *volatile sink;
static jmp_buf back;
static void *unfollowed[5];
static ucontext_t home, fibre;

template <int Size> APART static void escape() {
  char local[Size] = {2};
  escaped = local;
}

APART static void jump_away(int depth, int how) {
  char local[24] = "jump";
  escaped = local;
  if (depth)
    jump_away(depth - 1, how);
  else if (how == 0)
    longjmp(back, 1);
  else if (how == 1)
    throw 1;
  else
    __builtin_longjmp(unfollowed, 1);
  sink = local;
}

// A frame that is live across it all must keep its content.
APART static void with_live_frame(void (*body)()) {
  char local[24] = "alive";
  sink = local;
  char *volatile mine = local;
  body();
  if (strcmp(mine, "alive"))
    abort();
}

APART static long recurse(long depth) {
  volatile long local[2] = {depth, 0};
  sink = (char *)local;
  return depth ? recurse(depth - 1) + (local[0] == depth) : 0;
}

APART static void jump_once() {
  if (!setjmp(back))
    jump_away(3, 0);
}

APART static void jump_unfollowed() {
  if (!__builtin_setjmp(unfollowed))
    jump_away(3, 2);
}

static void *in_thread(void *) {
  with_live_frame([] { recurse(3000), escape<24>(); });
  return nullptr;
}

static void in_fibre() {
  with_live_frame([] { swapcontext(&fibre, &home); });
  escape<24>();
}

APART static void collect() {
  char local[24];
  void *begin, *end;
  sink = local;
  void *stack = __asan_get_current_fake_stack();
  if (stack && (!__asan_addr_is_in_fake_stack(stack, local, &begin, &end) || begin > local || end < local + sizeof local))
    abort();
  escape<24>();
  if (stack && __asan_addr_is_in_fake_stack(stack, escaped, &begin, &end))
    abort();
}

static void act(const char *what) {
  if (IS("small")) {
    escape<24>();
  } else if (IS("large")) {
    escape<20000>();
  } else if (IS("library")) {
    escape_from_library(&escaped);
  } else if (IS("later")) {
    escape<24>();
    char *first = escaped;
    for (int i = 0; i < 10000; i++)
      escape<24>();
    escaped = first;
  } else if (IS("longjmp")) {
    with_live_frame([] {
      for (int i = 0; i < 20000; i++)
        jump_once();
    });
  } else if (IS("unfollowed")) {
    with_live_frame([] {
      for (int i = 0; i < 20000; i++)
        jump_unfollowed();
      escape<24>();
    });
  } else if (IS("throw")) {
    with_live_frame([] {
      char local[24] = "catcher";
      sink = local;
      for (int i = 0; i < 5000; i++)
        try {
          jump_away(3, 1);
        } catch (int) {
          sink = local, sink[0] = 'c';
        }
    });
  } else if (IS("deep")) {
    if (recurse(40000) != 40000)
      abort();
    escape<24>();
  } else if (IS("threads")) {
    for (int round = 0; round < 10; round++) {
      pthread_t threads[4];
      for (pthread_t &t : threads)
        pthread_create(&t, nullptr, in_thread, nullptr);
      for (pthread_t &t : threads)
        pthread_join(t, nullptr);
    }
  } else if (IS("fibre")) {
    static char stack[1 << 17];
    getcontext(&fibre);
    fibre.uc_stack = {stack, 0, sizeof stack}, fibre.uc_link = &home;
    makecontext(&fibre, in_fibre, 0);
    swapcontext(&home, &fibre);
    for (int i = 0; i < 20000; i++)
      jump_once(), escape<24>();
    swapcontext(&home, &fibre);
  } else if (IS("collector")) {
    collect();
  }
}

int main() {
  static char what[32];
  read(0, what, sizeof what - 1);
  char *use = strchr(what, '!');
  if (use)
    *use = 0;
  act(what);
  return use ? escaped[1] == 1 : 0;
}
#endif
