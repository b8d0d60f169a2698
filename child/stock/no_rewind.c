// A stock sanitizer's state cannot be rewound. Its child serves more than one
// input only in a harness's own loop.
#include "child/server/server.h"

u64 now(void) {
  struct timespec time = {0};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return in_nanoseconds(time);
}

void rewind_reserve(void) {}
void rewind_end_start_up(void) {}
bool rewind_takes_input(void) { return false; }
u32 rewind_take_file_changes(void) { return FILES_UNKNOWN; }

void rewind_from_here(void (*become_child)(void)) {
  become_child();
  await_input();
  input_begin();
}
