// Ignores its input. Once all that it does has become common, it shows each kind of feature in single runs.
#include <alloca.h>
#include <stddef.h>
#include <stdint.h>

#ifdef EXTRA
__attribute__((section("__libfuzzer_extra_counters")))
#endif
volatile uint8_t extra[16];
static volatile int sink;

#define UNCOUNTED __attribute__((noinline, no_sanitize("coverage")))

__attribute__((noinline)) static void hit(void) { sink++; }
__attribute__((noinline)) static void show_depth(void) { hit(); }

// Enough counters that some lie in a whole vector, wherever that begins.
#define CASE(n) case n: sink += n; hit(); break;
#define EIGHT(n) CASE(n##0) CASE(n##1) CASE(n##2) CASE(n##3) CASE(n##4) CASE(n##5) CASE(n##6) CASE(n##7)
__attribute__((noinline)) static void branch(int n) {
  switch (n) { EIGHT(00) EIGHT(01) EIGHT(02) EIGHT(03) EIGHT(04) EIGHT(05) EIGHT(06) EIGHT(07) EIGHT(010) EIGHT(011) }
}

UNCOUNTED static void descend(size_t bytes) {
  volatile char *room = alloca(bytes);
  *room = 0;
  show_depth();
}

UNCOUNTED int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static unsigned run;
  unsigned phase = ++run / 1000, step = run % 1000;
  // What a rejected input shows is still new later.
  if (phase == 1 && step < 800) {
    branch(70 + step % 2);
    return -1;
  }
  // Each count of hits on one edge, and then each edge.
  for (unsigned i = 0; i < (phase == 2 && step < 250 ? step + 1 : 1); i++)
    branch(40);
  if (phase == 3 && step < 80)
    branch(step);
  descend(phase == 4 && step < 8 ? 8192 << step : 4096);
  extra[phase == 5 && step < 16 ? step : 0] = 1;
  return 0;
}
