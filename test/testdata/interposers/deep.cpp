// Blocks pass both ways between a program and a deeply bound library.
#include <cstdlib>
#include <dlfcn.h>

#ifdef LIBRARY
static void *early = std::malloc(3);
extern "C" void trade(void **blocks) {
  std::free(blocks[0]);
  delete static_cast<long *>(blocks[1]);
  blocks[0] = std::calloc(2, 4), blocks[1] = new long, blocks[2] = early;
}
#else
int main(int argc, char **) {
  void *library = dlopen("./deep.so", RTLD_NOW | RTLD_DEEPBIND), *blocks[3] = {std::malloc(8), new long};
  reinterpret_cast<void (*)(void **)>(dlsym(library, "trade"))(blocks);
  static_cast<volatile char *>(blocks[0])[argc > 1 ? 8 : 7] = 1;
  std::free(blocks[0]), std::free(blocks[2]);
  delete static_cast<long *>(blocks[1]);
}
#endif
