// Puts each input where the program looks for it. It is written afresh for
// every run, so the program may change or delete its file.
#include "child/server/server.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

const struct input *input;

// Files that were open for reading before the first input. Every worker shares
// their offsets with the template.
static struct position {
  long fd, offset;
} positions[16];
static uptr position_count;

void input_start(void) {
  if (!serving)
    return;
  if (block->options.input_id >= 0) {
    input = (void *)SYS(shmat, block->options.input_id, 0, 0);
    if ((long)input < 0)
      fail("cannot attach the input: allow System V shared memory");
  }
  for (int fd = block->options.delivery == DELIVERY_STDIN; fd < FD_FUZZER_IN && position_count < COUNT_OF(positions);
       fd++) {
    struct stat file = {0};
    if (SYS(fstat, fd, &file) == 0 && S_ISREG(file.st_mode) &&
        (fd == 0 || (fd > 2 && !(SYS(fcntl, fd, F_GETFL) & O_APPEND))))
      positions[position_count++] = (struct position){fd, fd ? SYS(lseek, fd, 0, SEEK_CUR) : 0};
  }
}

static bool overwrite(long fd) {
  uptr size = input_size();
  // Truncating costs far more than writing, so it is done only to shrink.
  return SYS(pwrite64, fd, input->bytes, size, 0) == (long)size &&
         (SYS(lseek, fd, 0, SEEK_END) == (long)size || SYS(ftruncate, fd, size) == 0);
}

static bool overwrite_path(void) {
  long fd = SYS(open, block->options.input_path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
  bool written = fd >= 0 && overwrite(fd);
  SYS(close, fd);
  return written;
}

void input_write(void) {
  bool written = true;
  if (block->options.delivery == DELIVERY_STDIN) {
    written = overwrite(FD_STDIN) && SYS(lseek, FD_STDIN, 0, SEEK_SET) == 0;
  } else if (block->options.delivery == DELIVERY_FILE && !overwrite_path()) {
    SYS(unlink, block->options.input_path);
    written = overwrite_path();
  }
  if (!written)
    fail("cannot write the input file: check its folder, and the space left on its disk");
}

void input_begin(void) {
  for (uptr i = 0; i < position_count; i++)
    SYS(lseek, positions[i].fd, positions[i].offset, SEEK_SET);
  if (!rewind_takes_input())
    input_write();
  harness_begin_input();
  runtime_begin_input();
}
