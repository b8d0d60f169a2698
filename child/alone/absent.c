// What the other modules ask of the fork server and of rewinding. A checked program has neither.
#include "child/identity/identity.h"
#include "child/rewind/rewind.h"

bool serving;
NOT_REWOUND const struct input *input;

void serve(void) {}
void input_start(void) {}
void network_snapshot(void) {}

const char *own_name(const char *path) { return path; }

bool trap_is_armed(void) { return false; }
bool pages_survey(void) { return false; }
uptr page_written(uptr index) { return (void)index, 0; }
bool stays_mapped(struct range r) { return (void)r, false; }

u64 now(void) {
  struct timespec time = {0};
  SYS(clock_gettime, CLOCK_MONOTONIC, &time);
  return in_nanoseconds(time);
}
