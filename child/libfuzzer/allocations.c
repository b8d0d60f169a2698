// libFuzzer's malloc hooks. It needs to know of a request over its limit, and whether an input has allocated more
// blocks than it freed, upon which it looks for leaks. Neither takes a call for each block.
#include "child/leaks/leaks.h"
#include "child/libfuzzer/libfuzzer.h"

#define LARGEST_OF_ASAN MIB(1 << 20)

static void (*request_hook)(const void *pointer, uptr size), (*release_hook)(const void *pointer);
static bool traces_every_block;

EXPORT int FOR_LIBFUZZER(__sanitizer_install_malloc_and_free_hooks)(void (*request)(const void *, uptr),
                                                                    void (*release)(const void *)) {
  request_hook = request;
  release_hook = release;
  return 1;
}

void allocations_trace(void) {
  if ((traces_every_block = request_hook))
    heap.watched_from = 0;
}

// ASan takes requests beyond our largest, if the kernel does, and leaves those to libFuzzer's limit.
static bool asan_would_serve(uptr size) {
  if (size >= LARGEST_OF_ASAN || block->options.max_allocation < MIB(LARGEST_REQUEST_MIB))
    return false;
  long memory = SYS(mmap, 0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return memory >= 0 && SYS(munmap, memory, size) == 0;
}

void watch_request(const void *pointer, uptr size) {
  if (!request_hook || (size < LEAST_LIMIT && !traces_every_block) || (!pointer && !asan_would_serve(size)))
    return;
  request_hook(pointer, size);
  if (!traces_every_block || !pointer) // its count stays even
    release_hook(pointer);
}

void watch_release(uptr pointer) {
  if (traces_every_block)
    release_hook((const void *)pointer);
}

// Blocks that are ignored from the start do not count, except when libFuzzer repeats an input under __lsan_disable.
uptr allocations_count(void) { return heap.live - (leaks_are_disabled() ? 0 : heap.ignored); }

void allocations_tell_growth(void) {
  if (request_hook && !traces_every_block)
    request_hook(0, 0);
}
