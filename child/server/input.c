// Puts each input where the program looks for it. It is written afresh for
// every run, so the program may change or delete its file.
#include "child/server/server.h"

#include <fcntl.h>
#include <unistd.h>

NOT_REWOUND const struct input *input;

void input_start(void) {
  if (block->options.input_id < 0)
    return;
  input = (void *)SYS(shmat, block->options.input_id, 0, 0);
  if (call_failed((long)input))
    fail("cannot attach the input: allow System V shared memory");
}

static bool overwrite(long fd) {
  uptr size = input_size();
  // Truncating costs far more than writing, so it is done only to shrink.
  return SYS(pwrite64, fd, input->bytes, size, OFFSET_ARGUMENTS(0)) == (long)size &&
         (SYS(lseek, fd, 0, SEEK_END) == (long)size || SYS(ftruncate, fd, size) == 0);
}

static bool overwrite_path(void) {
  long fd =
      SYS(open, block->options.input_path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, OWN_OPEN | 0600);
  bool written = fd >= 0 && overwrite(fd);
  SYS(close, fd);
  return written;
}

void input_write(void) {
  bool written = true;
  if (block->options.delivery == DELIVERY_STDIN && input_has_file()) {
    written = overwrite(FD_STDIN) && SYS(lseek, FD_STDIN, 0, SEEK_SET) == 0;
  } else if (block->options.delivery == DELIVERY_FILE && !overwrite_path()) {
    SYS(unlink, block->options.input_path);
    written = overwrite_path();
  }
  if (!written || (early.keeps_input_file && !overwrite(FD_STDIN)))
    fail("cannot write the input file: check its folder, and the space left on its disk");
}

void input_begin(void) {
  early_seek_back();
  if (!rewind_takes_input())
    input_write();
  network_begin_input();
  harness_begin_input();
  runtime_begin_input();
}
