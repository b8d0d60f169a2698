// Unpacks the reporter. It is one block of LZ4 with every bit inverted: see clangplug/internal/builder/reporter.go.
#include "child/alone/alone.h"

#include <sys/resource.h>

#define LEAST_MATCH 4
// Since Linux 6.3 a file in memory may have to say that it is to be executed. Older kernels refuse the flag.
#define EXECUTABLE_MEMORY_FILE 0x10

extern const u8 __sanshift_reporter[] __attribute__((visibility("default")));
extern const u8 __sanshift_reporter_end[] __attribute__((visibility("default")));
extern const unsigned long __sanshift_reporter_size __attribute__((visibility("default")));

static uptr unpack_length(const u8 **from, uptr length) {
  for (u8 more = length == 15 ? 255 : 0; more == 255; length += more)
    more = ~*(*from)++;
  return length;
}

static void unpack(u8 *to, const u8 *from, const u8 *end) {
  for (;;) {
    u8 token = ~*from++;
    for (uptr literals = unpack_length(&from, token >> 4); literals; literals--)
      *to++ = ~*from++;
    if (from >= end)
      return;
    const u8 *match = to - (u16) ~(from[0] | from[1] << 8);
    from += 2;
    for (uptr length = unpack_length(&from, token & 15) + LEAST_MATCH; length; length--)
      *to++ = *match++;
  }
}

long unpack_reporter(void) {
  uptr size = __sanshift_reporter_size, limit[2] = {0};
  SYS(getrlimit, RLIMIT_FSIZE, limit);
  limit[0] = limit[1];
  SYS(setrlimit, RLIMIT_FSIZE, limit);
  long file = SYS(memfd_create, "sanshift", MFD_CLOEXEC | EXECUTABLE_MEMORY_FILE);
  if (file < 0)
    file = SYS(memfd_create, "sanshift", MFD_CLOEXEC);
  long image = SYS(ftruncate, file, size);
  if (image == 0)
    image = SYS(mmap, 0, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file, 0);
  if (call_failed(image))
    return image;
  unpack((u8 *)image, __sanshift_reporter, __sanshift_reporter_end);
  SYS(munmap, image, size);
  return file;
}
