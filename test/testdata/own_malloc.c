// An allocator that only ever moves on.
#include <stddef.h>
#include <string.h>

static _Alignas(16) char pool[64 << 20];
static size_t used;

void *malloc(size_t size) {
  char *block = pool + used + 16;
  ((size_t *)block)[-1] = size;
  used += (size + 31) & ~(size_t)15;
  return block;
}

void free(void *block) { (void)block; }

void *calloc(size_t count, size_t size) {
  void *(*volatile allocate)(size_t) = malloc;
  return allocate(count * size);
}

void *realloc(void *old, size_t size) {
  void *block = malloc(size);
  return old ? memcpy(block, old, ((size_t *)old)[-1] < size ? ((size_t *)old)[-1] : size) : block;
}
