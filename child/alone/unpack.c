// Unpacks the reporter. It is one block of LZ4 with every bit inverted: see clangplug/internal/builder/reporter.go.
#include "child/alone/alone.h"

#include <fcntl.h>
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

// Copies whole words, and so up to a word too much. `from` lies at least a word before `to`, or apart.
INLINE void copy_words(u8 *to, const u8 *from, uptr size, u64 flipped_bits) {
  for (u64 at = 0, word; at < size; at += sizeof word) {
    __builtin_memcpy(&word, from + at, sizeof word);
    word ^= flipped_bits;
    __builtin_memcpy(to + at, &word, sizeof word);
  }
}

static void unpack(u8 *to, const u8 *from, const u8 *end) {
  for (;;) {
    u8 token = ~*from++;
    uptr length = unpack_length(&from, token >> 4);
    copy_words(to, from, length, ~0ul);
    to += length, from += length;
    if (from >= end)
      return;
    const u8 *match = to - (u16) ~(from[0] | from[1] << 8);
    from += 2;
    length = unpack_length(&from, token & 15) + LEAST_MATCH;
    if (to - match >= 8)
      copy_words(to, match, length, 0), to += length;
    else
      while (length--)
        *to++ = *match++;
  }
}

// Returns only if it fails.
static void execute_in(long file, const char **argv) {
  uptr size = __sanshift_reporter_size + sizeof(u64);
  long image = SYS(fallocate, file, 0, 0, size);
  if (image == 0)
    image = SYS(mmap, 0, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file, 0);
  if (call_failed(image))
    return;
  unpack((u8 *)image, __sanshift_reporter, __sanshift_reporter_end);
  SYS(munmap, image, size);
  char *no_variables[] = {0};
  SYS(execveat, file, "", argv, no_variables, AT_EMPTY_PATH);
  // A file on a disk cannot be executed while it is open for writing.
  u8 link[48];
  copy_number(copy_text(link, 16, "/proc/self/fd/"), file);
  long reopened = SYS(open, link, O_RDONLY | O_CLOEXEC);
  SYS(close, file);
  SYS(execveat, reopened, "", argv, no_variables, AT_EMPTY_PATH);
}

void execute_reporter(const char **argv) {
  static const char folders[][12] = {"/tmp", "/var/tmp", "."};
  uptr limit[2] = {0};
  SYS(getrlimit, RLIMIT_FSIZE, limit);
  limit[0] = limit[1];
  SYS(setrlimit, RLIMIT_FSIZE, limit);
  execute_in(SYS(memfd_create, "sanshift", MFD_CLOEXEC | EXECUTABLE_MEMORY_FILE), argv);
  execute_in(SYS(memfd_create, "sanshift", MFD_CLOEXEC), argv);
  for (uptr i = 0; i < COUNT_OF(folders); i++)
    execute_in(SYS(open, folders[i], O_TMPFILE | O_RDWR | O_CLOEXEC, 0700), argv);
}
