// Parses JSON and prints it again: from a file, or with -DHARNESS as a libFuzzer harness.
#include <nlohmann/json.hpp>

static std::string reformat(const unsigned char *bytes, size_t size) {
  try {
    return nlohmann::json::parse(bytes, bytes + size).dump();
  } catch (const nlohmann::json::exception &error) {
    return error.what();
  }
}

#ifdef HARNESS
extern "C" int LLVMFuzzerTestOneInput(const unsigned char *bytes, size_t size) {
  reformat(bytes, size);
  return 0;
}
#else
#include "read_input.h"

int main(int argc, char **argv) {
  size_t size = 0;
  unsigned char *bytes = read_input(argv[argc - 1], &size);
  puts(reformat(bytes, size).c_str());
  free(bytes);
}
#endif
