#include <cstdio>
struct Table { volatile char *cells;
  __attribute__((always_inline)) void put(int c) {
    if (c == 'a')
      cells[8] = 1;
    std::puts("between");
    if (c == 'b')
      cells[9] = 2;
  }
};
int main() { Table t{new char[8]}; t.put(std::getchar()); delete[] t.cells; }
