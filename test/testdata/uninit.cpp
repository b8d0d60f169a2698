// Reads its input through libstdc++'s streams and the system's zlib, and branches on all that they wrote.
// An input that begins with "UNINIT" and a letter then uses a value that nothing has written.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iomanip>
#include <iterator>
#include <map>
#include <sstream>
#include <string>
#include <vector>
#include <zlib.h>

#define APART __attribute__((noinline))

int planted_in_library(int which);

#ifdef LIBRARY
int planted_in_library(int which) {
  int *volatile values = static_cast<int *>(malloc(8));
  int result = which == 'o' ? INT32_MAX - 'a' + which : 0;
  if (which == 'l' && values[1] == 3)
    puts("three");
  free(values);
  return result;
}
#else
static volatile int total;

APART static void look_at(const unsigned char *bytes, size_t size) {
  for (size_t i = 0; i < size; i++)
    if ((bytes[i] ^ 5) > 100) // MSan follows this exactly, whatever the fill is
      total = total + 1;
}

struct Flags {
  unsigned set : 1, unset : 1;
};

struct Holder {
  int value = 1, *pointer = &value;
  APART ~Holder() { total = value; }
};

APART static void plant(char which, unsigned char *unpacked, size_t size) {
  int local[4], *volatile on_stack = local;
  if (which == 'h') { // just past what zlib wrote, and in the function that has seen all of that
    look_at(unpacked, size + 1);
  } else if (which == 's') {
    volatile int computed = on_stack[2] + 1;
    if (computed == 7)
      puts("seven");
  } else if (which == 'p') { // a pointer that only the oracle cannot follow
    Holder *volatile holder = new Holder;
    holder->~Holder();
    total = *holder->pointer;
  } else if (which == 'b') {
    Flags *volatile flags = static_cast<Flags *>(malloc(sizeof(Flags)));
    flags->set = 1;
    if (flags->unset)
      puts("unset");
  } else if (which == 'r') {
    char *volatile grown = static_cast<char *>(realloc(calloc(1, 1), 9));
    if (grown[5])
      puts("grown");
  } else if (which == 'c') {
    total = memcmp(on_stack, unpacked, size % 2 + 6);
  } else if (which == 'd') {
    Holder *volatile holder = new Holder;
    holder->~Holder();
    if (holder->value == 1)
      puts("destroyed");
  } else {
    planted_in_library(which);
  }
}

int main(int, char **argv) {
  std::ifstream file(argv[1], std::ios::binary);
  std::string text((std::istreambuf_iterator<char>(file)), std::istreambuf_iterator<char>());
  std::istringstream lines(text);
  std::map<std::string, double> table;
  std::ostringstream out;
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    std::string name;
    double value;
    if (words >> name >> value)
      table[name] += value;
    else if (name.size() > 3)
      out << std::setw(8) << std::hex << name.size() << name.substr(1, 2) << '\n';
  }
  for (const auto &[name, value] : table)
    out << name << '=' << value << '\n';
  std::string whole = text + out.str();

  uLongf packed_size = compressBound(whole.size()), size = whole.size() + 64;
  auto *packed = static_cast<unsigned char *>(malloc(packed_size)), *unpacked = static_cast<unsigned char *>(malloc(size));
  if (compress(packed, &packed_size, reinterpret_cast<const Bytef *>(whole.data()), whole.size()) != Z_OK ||
      uncompress(unpacked, &size, packed, packed_size) != Z_OK || memcmp(unpacked, whole.data(), size))
    abort();
  look_at(packed, packed_size);
  look_at(unpacked, size);
  unsigned char direct[256];
  uLongf direct_size = sizeof direct;
  if (uncompress(direct, &direct_size, reinterpret_cast<const Bytef *>(text.data()), text.size()) == Z_OK)
    look_at(direct, direct_size);
  if (text.size() > 6 && text.compare(0, 6, "UNINIT") == 0)
    plant(text[6], unpacked, size);
  free(packed), free(unpacked);
}
#endif
