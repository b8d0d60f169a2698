#define IN_LIBRARY
#include "shapes.h"

int never_called(int n) {
  return larger(n, 2L); // never reached
}

int from_library(int n) { return side(clamped(n)) + larger(n, 'a'); }

#line 1 "generated.y"
int from_a_deleted_file(int n) { return n * 7; }
