// Puts a malloc and a memalign that can fail in front of others, which NEXT names.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

void *__interceptor_malloc(size_t) __attribute__((weak)), *__interceptor_memalign(size_t, size_t) __attribute__((weak));
void *__libc_malloc(size_t), *__libc_memalign(size_t, size_t);
#define SANITIZER(name) (__interceptor_##name ? __interceptor_##name : __libc_##name)
#define LIBC(name) __libc_##name
#define LOADER(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static volatile int refuse;
void *malloc(size_t size) { return refuse ? 0 : NEXT(malloc)(size); }
void *memalign(size_t alignment, size_t size) { return refuse ? 0 : NEXT(memalign)(alignment, size); }

int main(int argc, char **argv) {
  char *volatile block = realloc(malloc(5), 10), *volatile other = malloc(10), *volatile aligned = memalign(64, 10);
  other[argc > 1 ? 10 : 9] = 1;
  free(block), free(other), free(aligned);
  refuse = 1;
  char *volatile refused = malloc(1);
  refuse = 0;
  return refused != 0;
}
