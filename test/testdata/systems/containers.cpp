// Uses the C++ library, and misuses it in the way that its argument names.
#include <iostream>
#include <map>
#include <numeric>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

__attribute__((noinline)) static void fail(const std::string &why) {
  volatile char frame[100] = {};
  throw std::runtime_error(why + char('0' + 2 + frame[why.size()]));
}

int main(int, char **argv) {
  std::string how = argv[1];
  volatile char survivor[8] = {};
  std::vector<long> numbers(100);
  std::iota(numbers.begin(), numbers.end(), 1);
  numbers.reserve(200);
  std::ostringstream text;
  try {
    fail("caught 4");
  } catch (const std::exception &error) {
    text << error.what() << ' ' << std::accumulate(numbers.begin(), numbers.end(), 0L);
  }
  const volatile char *stale = std::string(100, 'x').c_str();
  std::map<std::string, std::string> all{{"fine", text.str()}};
  std::cout << all[how] << std::endl;
  if (how == "vector")
    return static_cast<volatile long *>(numbers.data())[how.size() + 94];
  if (how == "string")
    return *stale;
  if (how == "thrown")
    return survivor[how.size() + 2];
  if (char *volatile block = how == "delete" ? new char[4] : nullptr)
    delete block;
}
