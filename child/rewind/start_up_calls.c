// Which calls may come before a late snapshot: those that only look, at anything but the input, and those whose effects
// a snapshot holds. If an input changes a file that the start-up has seen, later start-ups end before they look at any
// file of that name.
#include "child/rewind/files.h"
#include "child/rewind/process.h"
#include "child/rewind/start_up.h"

#include <fcntl.h>
#include <sys/sysmacros.h>

#define MAX_SEEN_FILES 4096

static NOT_REWOUND struct seen_files {
  bool stale;
  uptr count;
  u64 names[MAX_SEEN_FILES];
} *seen_files;

void seen_files_snapshot(void) { seen_files = reserve_not_rewound(sizeof *seen_files); }
void seen_files_forget(void) { seen_files->count = 0; }
bool seen_files_are_stale(void) { return seen_files->stale; }

// Of the last part only, since a file has many paths.
static u64 hash_of_name(const char *path) {
  u64 hash = 1;
  for (; *path; path++)
    hash = *path == '/' && path[1] ? 1 : (hash + *path) * 0x100000001b3;
  return hash;
}

static bool is_listed(u64 name, const u64 *names, uptr count) {
  while (count && names[count - 1] != name)
    count--;
  return count;
}

static void note_changed(long path) {
  if (!readable(round_down(path, sizeof path)) || same_text((const char *)path, "/dev/null"))
    return;
  u64 name = hash_of_name((const char *)path);
  if (!is_listed(name, seen_files->names, seen_files->count))
    return;
  struct late_snapshot *late = &block->late;
  seen_files->stale = true;
  if (late->changing_count < MAX_CHANGING)
    late->changing[late->changing_count++] = name;
  else
    late->refused = true;
}

void seen_files_note_change(const struct call *c) {
  for (u32 paths = changed_paths(c); paths; paths &= paths - 1)
    note_changed(c->arguments[__builtin_ctz(paths)]);
}

static bool is_the_input(const struct stat *file) {
  struct stat own = {0};
  if (block->options.delivery == DELIVERY_STDIN)
    SYS(fstat, FD_STDIN, &own);
  else
    SYS(stat, block->options.input_path, &own);
  return same_inode(file, &own);
}

static bool may_look_at(int fd) {
  struct stat file = {0};
  return !memory_file_owns(fd) && (!descriptor_is_open(fd) || (SYS(fstat, fd, &file) == 0 && !is_the_input(&file)));
}

// Any other device may give other bytes each time, as /dev/urandom does.
static bool is_constant(const struct stat *file) {
  return !S_ISCHR(file->st_mode) || file->st_rdev == makedev(1, 3) || file->st_rdev == makedev(1, 5);
}

static bool may_read(int fd) {
  struct stat file = {0};
  return fd != 1 && fd != 2 && !memory_file_owns(fd) &&
         (!descriptor_is_open(fd) || (SYS(fstat, fd, &file) == 0 && is_plain_file(&file) && !is_the_input(&file) &&
                                      (is_constant(&file) || draw_may_precede(false))));
}

// A server may write its log and its pid file: no fresh run of it could tell that those were written only once.
static bool may_write_logs(void) { return *block->socket.name && !block->late.no_channels; }

static bool may_write(int fd) {
  return descriptor_is_null(fd) || (may_write_logs() && fd > 2 && descriptor_is_new(fd) && may_read(fd));
}

// The start-up's output is replayed to stdout and stderr as the snapshot has them, so those may be replaced only before
// anything is printed.
static bool may_replace(int fd) { return fd > 2 || (may_write_logs() && !input_has_file() && !start_up_has_printed()); }

static bool may_look_up(long folder, long path) {
  if (!readable(round_down(path, sizeof path)) || names_input(path))
    return false;
  if (!*(const char *)path)
    return may_look_at((int)folder);
  if (same_text((const char *)path, "/proc/sys/kernel/random/uuid") && !draw_may_precede(false))
    return false;
  u64 name = hash_of_name((const char *)path);
  if (is_listed(name, block->late.changing, smaller(block->late.changing_count, MAX_CHANGING)))
    return false;
  if (!is_listed(name, seen_files->names, seen_files->count)) {
    if (seen_files->count == MAX_SEEN_FILES)
      return false;
    seen_files->names[seen_files->count++] = name;
  }
  // Another path may lead to the input.
  memory_file_make_real();
  struct stat file = {0};
  return SYS(newfstatat, folder, path, &file, 0) < 0 || (is_plain_file(&file) && !is_the_input(&file));
}

static bool may_open(long folder, long path, long flags) {
  uptr known = seen_files->count;
  if (!may_look_up(folder, path))
    return false;
  bool is_log = flags & O_APPEND ? (flags & O_ACCMODE) == O_WRONLY : (flags & O_TRUNC) && seen_files->count > known;
  return !(flags & WRITING) || same_text((const char *)path, "/dev/null") ||
         (may_write_logs() && is_log && !(flags & O_EXCL));
}

static bool may_limit(struct limit_call l) {
  // These limits would also bind the snapshot itself, which maps memory and forks.
  bool is_ours = l.resource == RLIMIT_AS || l.resource == RLIMIT_DATA || l.resource == RLIMIT_FSIZE ||
                 l.resource == RLIMIT_CPU || l.resource == RLIMIT_NPROC;
  return !l.wanted || (!l.pid && !is_ours);
}

bool may_precede_snapshot(const struct call *c) {
  const long *a = c->arguments;
  int fd = (int)a[0];
  u32 traits = traits_of(c);
  if (is_draw(c))
    return draw_may_precede(c->number == SYS_time);
  if (!block->late.no_channels && channels_may_precede(c))
    return true;
  if (traits & (LOOKS_UP | LOOKS_UP_AT))
    return traits & LOOKS_UP ? may_look_up(AT_FDCWD, a[0]) : may_look_up(a[0], a[1]);
  if (traits & (READS_FILE | WRITES_FILE | LOOKS_AT_FILE))
    return traits & READS_FILE ? may_read(fd) : traits & WRITES_FILE ? may_write(fd) : may_look_at(fd);
  if (traits & ENDS_START_UP)
    return false;
  switch (c->number) {
  case SYS_open:
    return may_open(AT_FDCWD, a[0], a[1]);
  case SYS_openat:
    return may_open(a[0], a[1], a[2]);
  case SYS_ioctl:
    return ioctl_only_asks(a[1]) && may_look_at(fd);
  case SYS_close:
    return may_replace(fd);
  case SYS_close_range:
    return fd > 2;
  case SYS_dup2:
  case SYS_dup3:
    return descriptor_is_new(fd) && may_replace((int)a[1]);
  case SYS_unlink: // of what the last run has left
    return may_write_logs() && may_look_up(AT_FDCWD, a[0]);
  case SYS_fcntl:
    return (int)a[1] == F_GETFD || (int)a[1] == F_GETFL || ((int)a[1] == F_SETFD && fd > 2) ||
           ((int)a[1] == F_SETFL && descriptor_is_new(fd));
  case SYS_mmap: // a snapshot holds no shared memory
    return a[3] & MAP_ANONYMOUS ? !(a[3] & MAP_SHARED)
                                : may_look_at((int)a[4]) && !((a[3] & MAP_SHARED) && (a[2] & PROT_WRITE));
  case SYS_clone:
    return starts_thread(c);
  case SYS_exit:
    return !thread_is_leader();
  default: {
    enum effect effect = effect_of(c);
    return effect == HARMLESS || effect == MEMORY || effect == PROCESS || effect == CPU_TIME || effect == ABSENT ||
           (effect == LIMITS && may_limit(limit_call_of(c)));
  }
  }
}
