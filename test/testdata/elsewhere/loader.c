#include <dlfcn.h>
#include <stdio.h>

int main(void) {
  void *library = dlopen("libplugin.so", RTLD_NOW);
  if (!library)
    return puts(dlerror()), 3;
#ifdef DEFERRED
  __AFL_INIT();
#endif
  return ((int (*)(void))dlsym(library, "serve"))();
}
