// A stream of open_memstream keeps two pointers of its caller's, and writes through them when it is flushed or closed.
#include "child/libc/checks.h"

#include <stdio.h>

#ifndef UNCHECKED
// Each address is inverted, so that the search for leaks does not follow it. Further streams are checked only when
// opened.
static struct memory_stream {
  uptr stream, text, size;
} memory_streams[64];
static u32 memory_streams_open, memory_streams_lock;

static void note_memory_stream(const FILE *stream, const void *text, const size_t *size) {
  lock(&memory_streams_lock);
  if (stream && memory_streams_open < COUNT_OF(memory_streams))
    memory_streams[memory_streams_open++] = (struct memory_stream){~(uptr)stream, ~(uptr)text, ~(uptr)size};
  unlock(&memory_streams_lock);
}

static void check_memory_stream(const char *self, const FILE *stream, bool closes) {
  if (LIKELY(!memory_streams_open))
    return;
  struct memory_stream found = {0};
  lock(&memory_streams_lock);
  for (u32 i = 0; i < memory_streams_open && !found.stream; i++) {
    if (memory_streams[i].stream != ~(uptr)stream)
      continue;
    found = memory_streams[i];
    if (closes)
      memory_streams[i] = memory_streams[--memory_streams_open];
  }
  unlock(&memory_streams_lock);
  if (found.stream) {
    WRITES((void *)~found.text, sizeof(char *));
    WRITES((void *)~found.size, sizeof(size_t));
  }
}

#define OPENS_MEMORY(name)                                                                                             \
  AROUND(FILE *, name, (void **text, size_t *size), (text, size), (WRITES_ONE(text), WRITES_ONE(size)),                \
         (note_memory_stream(result, text, size)))
OPENS_MEMORY(open_memstream)
OPENS_MEMORY(open_wmemstream)
BEFORE(int, fflush, (FILE * stream), (stream), check_memory_stream(self, stream, false))
BEFORE(int, fclose, (FILE * stream), (stream), check_memory_stream(self, stream, true))
#endif
