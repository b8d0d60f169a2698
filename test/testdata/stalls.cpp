// Nearly all of the loop's time goes to a function that never returns, and gcc moves the handler to a cold part.
static volatile long sink;

extern "C" __attribute__((noinline)) void fail() {
  for (int i = 0; i < 3000000; i++)
    sink = sink + 1;
  throw 1;
}

extern "C" __attribute__((noinline)) void retry() {
  while (sink >= 0) {
    try {
      fail();
    } catch (int) {
    }
  }
}

int main() { retry(); }
