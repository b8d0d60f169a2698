// What lcov's checks stumble over: templates, overloads, and functions within functions.
#pragma once

template <class A, class B> struct Pair {
  A first;
  B second;
  A get() const { return first; }
  A get(int scale) const {
    return first * scale;
  }
};

template <class A, class B>
A larger(A a, B b) {
  if (a > b)
    return a;
  return b;
}

template <class F> int twice(F f, int n) { return f(f(n)); }

inline int clamped(int n) {
  auto rarely = [](int v) {
    return v / 3;
  };
  if (n > 1000)
    return twice(rarely, n);
  return twice([](int v) { return v + 1; }, n);
}

// The library and the program each have their own.
#ifdef IN_LIBRARY
static int side(int n) { return n + 1; }
#else
static int side(int n) { return n + 2; }
#endif

int from_library(int n);
