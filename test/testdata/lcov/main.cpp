#include "shapes.h"

#include <cstdio>
#include <string>

#define GETTERS(a, b) int a(int n) { return n + 1; } int b(int n) { return n + 2; }
GETTERS(used, unused)

static std::string greeting = "constructed before the snapshot, and destroyed at the exit";

struct Base {
  virtual ~Base() {}
  virtual int value() { return 1; }
};

int main() {
  int n = getchar();
  struct Local : Base {
    int value() override {
      return puts("never");
    }
  };
  auto later = [&] {
    return puts("nor this");
  };
  Base *base = n == '!' ? new Local : new Base;
  if (n == '?')
    later();
  Pair<int, char> pair{n, 'b'};
  n += n == '#' ? pair.get(2) + larger(1.0, n) : pair.get();
  n += base->value() + used(n) + side(n) + clamped(n) + from_library(n);
  delete base;
  return printf("%d\n", n) < 0; // always reached
}
