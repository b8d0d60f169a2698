// The input is a letter for the library, and then an index for the plugin.
#include <dlfcn.h>
#include <fstream>
#include <iostream>
#include <span>

extern "C" int core_touch(int place);

int main(int argc, char **argv) {
  std::span arguments(argv, argc);
  std::ifstream input(arguments[1]);
  char place = 0;
  int index = 0;
  input >> place;
  std::cout << "core " << core_touch(place) << std::endl;
  for (int round = 0; round < 2 && input >> index; round++) {
    void *plugin = dlopen(arguments[2], RTLD_NOW);
    auto touch = reinterpret_cast<int (*)(int)>(dlsym(plugin, "plugin_touch"));
    std::cout << "plugin " << touch(index) << std::endl;
    dlclose(plugin);
  }
}
