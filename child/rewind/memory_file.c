// Serves the input file from memory. Opening, reading and seeking need no kernel,
// and the file is not even written. At the first call that might tell the
// difference, the file and its descriptors are made real.
#include "child/rewind/files.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

static NOT_REWOUND struct memory_file {
  bool real;
  struct stat status;
  uptr count;
  struct reader {
    int fd, flags;
    long offset;
  } readers[8];
} *memory_file;

static const char *input_path(void) { return (const char *)block->options.input_path; }

void memory_file_snapshot(void) {
  memory_file = reserve_not_rewound(sizeof *memory_file);
  memory_file_undo();
}

void memory_file_undo(void) {
  memory_file->real = !input_has_file() || early.holds_input;
  memory_file->count = !memory_file->real && block->options.delivery == DELIVERY_STDIN;
  memory_file->readers[0] = (struct reader){0};
}

void memory_file_begin(void) {
  // Not before the first input: AFL++'s tools create the file themselves after the hello.
  if (!memory_file->real && !memory_file->status.st_mode) {
    input_write();
    if (block->options.delivery == DELIVERY_STDIN)
      SYS(fstat, 0, &memory_file->status);
    else
      SYS(stat, input_path(), &memory_file->status);
  }
  // In a harness's loop, the last input may have left the file real.
  if (memory_file->real)
    input_write();
  else if (block->options.delivery == DELIVERY_STDIN)
    memory_file->readers[0].offset = 0;
}

void memory_file_make_real(void) {
  if (memory_file->real)
    return;
  memory_file->real = true;
  input_write();
  for (const struct reader *r = memory_file->readers; r < memory_file->readers + memory_file->count; r++) {
    if (block->options.delivery == DELIVERY_FILE) {
      long fd = SYS(open, input_path(), r->flags);
      if (fd != r->fd && (SYS(dup3, fd, r->fd, r->flags & O_CLOEXEC) < 0 || SYS(close, fd) < 0))
        fail("cannot open the input file: check its folder");
      descriptor_opened(r->fd);
    }
    SYS(lseek, r->fd, r->offset, SEEK_SET);
  }
  memory_file->count = 0;
}

static struct reader *reader_for(long fd) {
  for (struct reader *r = memory_file->readers; r < memory_file->readers + memory_file->count; r++)
    if (r->fd == (int)fd)
      return r;
  return 0;
}

bool memory_file_owns(long fd) { return reader_for(fd); }

// The path is absolute, so the directory of an *at call does not matter.
bool names_input(long path) {
  return block->options.delivery == DELIVERY_FILE && (uptr)path >= PAGE && same_text((const char *)path, input_path());
}

static long open_input(long path, long flags) {
  int fd = lowest_free_descriptor(0);
  if (!names_input(path) || ((int)flags & ~(O_CLOEXEC | O_NOCTTY | O_NONBLOCK | KERNEL_LARGEFILE)) || fd < 3 ||
      memory_file->count == COUNT_OF(memory_file->readers))
    return NOT_MINE;
  memory_file->readers[memory_file->count++] = (struct reader){fd, (int)flags, 0};
  return fd;
}

static long describe_input(long out) {
  if ((uptr)out < PAGE)
    return NOT_MINE;
  memory_file->status.st_size = (long)input_size();
  memory_file->status.st_blocks = (long)round_up(input_size(), PAGE) / 512;
  copy_bytes((void *)out, &memory_file->status, sizeof(struct stat));
  return 0;
}

static long read_input(long to, long size, int64_t offset) {
  long end;
  if ((uptr)to < PAGE || size < 0 || offset < 0 || __builtin_add_overflow(offset, size, &end) ||
      (uptr)to + size > USER_END)
    return NOT_MINE;
  uptr count = smaller(size, input_size() - smaller((uptr)offset, input_size()));
  // Nothing else sees a static program's call that reaches no kernel.
  if (host.restarts_libc)
    check_range("read", (void *)to, count, ACCESS_WRITE);
  copy_bytes((void *)to, input->bytes + offset, count);
  return (long)count;
}

static long call_on_reader(struct reader *r, const struct call *c) {
  const long *a = c->arguments;
  bool is_stdin = block->options.delivery == DELIVERY_STDIN;
  switch (c->number) {
  case SYS_read: {
    long count = read_input(a[1], a[2], r->offset);
    r->offset += count > 0 ? count : 0;
    return count;
  }
  case SYS_pread64:
    return read_input(a[1], a[2], offset_of_pread(a));
  case SYS_lseek: {
    int whence = (int)a[2];
    long offset = (long)((uptr)a[1] + (whence == SEEK_CUR ? r->offset : whence == SEEK_END ? input_size() : 0));
    if (whence < SEEK_SET || whence > SEEK_END ||
        (int64_t)offset >> 40 > 0) // how far one may seek is up to the file system
      return NOT_MINE;
    return offset < 0 ? -EINVAL : (r->offset = offset);
  }
  case SYS_fstat:
    return describe_input(a[1]);
  case SYS_newfstatat:
    return (uptr)a[1] >= PAGE && !*(const char *)a[1] && (a[3] & AT_EMPTY_PATH) ? describe_input(a[2]) : NOT_MINE;
  case SYS_ioctl:
    return (u32)a[1] == TCGETS ? -ENOTTY : NOT_MINE;
  case SYS_close:
    if (is_stdin)
      return NOT_MINE;
    *r = memory_file->readers[--memory_file->count];
    return 0;
  case SYS_fcntl:
    if (is_stdin || ((int)a[1] != F_GETFD && (int)a[1] != F_SETFD))
      return NOT_MINE;
    if ((int)a[1] == F_GETFD)
      return r->flags & O_CLOEXEC ? FD_CLOEXEC : 0;
    r->flags = (r->flags & ~O_CLOEXEC) | (a[2] & FD_CLOEXEC ? O_CLOEXEC : 0);
    return 0;
  default:
    return NOT_MINE;
  }
}

long memory_file_call(const struct call *c) {
  const long *a = c->arguments;
  if (memory_file->real)
    return NOT_MINE;
  switch (c->number) {
  case SYS_open:
    return open_input(a[0], a[1]);
  case SYS_openat:
    return open_input(a[1], a[2]);
  case SYS_stat:
  case SYS_lstat:
    return names_input(a[0]) ? describe_input(a[1]) : NOT_MINE;
  case SYS_access:
    return names_input(a[0]) && !((int)a[1] & ~R_OK) ? 0 : NOT_MINE;
  case SYS_newfstatat:
    if (names_input(a[1]))
      return describe_input(a[2]);
    break;
  default:
    break;
  }
  struct reader *r = reader_for(a[0]);
  return r ? call_on_reader(r, c) : NOT_MINE;
}
