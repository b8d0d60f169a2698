// libstdc++'s std::random_device draws by an instruction, which no trap sees, so a late snapshot would freeze what a
// start-up has drawn. This takes the place of its function, and draws by a call.
#include "child/replace/replace.h"

#include <sys/random.h>

DEFINE(u32, _ZNSt13random_device9_M_getvalEv, (void *device)) {
  (void)device;
  u32 value = 0;
  while (getrandom(&value, sizeof value, 0) != sizeof value)
    if (errno != EINTR)
      fail("cannot serve std::random_device: allow the getrandom system call");
  return value;
}
