// The program's descriptors. It sees only those below ours, as a forked child
// would, so closing every descriptor does us no harm.
#include "child/rewind/files.h"
#include "child/rewind/process.h"

#include <fcntl.h>
#include <sys/sysmacros.h>

static NOT_REWOUND struct descriptors {
  int changed_end; // none from here on has changed
  struct descriptor {
    bool inherited, open, changed, replaced, null;
    int flags, status_flags; // of an inherited one
    int backup;
  } all[FD_FUZZER_IN];
} *descriptors;

void descriptors_snapshot(void) {
  if (descriptors)
    close_descriptors(FD_DIRECTORY, ~0u);
  else
    descriptors = reserve_not_rewound(sizeof *descriptors);
  set_bytes(descriptors, 0, sizeof *descriptors);
  for (int fd = 0; fd < FD_FUZZER_IN; fd++) {
    struct stat file = {0};
    if (SYS(fstat, fd, &file) == 0)
      descriptors->all[fd] = (struct descriptor){
          .inherited = true,
          .open = true,
          .null = S_ISCHR(file.st_mode) && file.st_rdev == makedev(1, 3) &&
                  (SYS(fcntl, fd, F_GETFL) & O_ACCMODE) != O_RDONLY,
          .flags = (int)SYS(fcntl, fd, F_GETFD),
          .status_flags = (int)SYS(fcntl, fd, F_GETFL),
      };
  }
}

bool descriptor_is_open(long fd) { return (uptr)fd < FD_FUZZER_IN && descriptors->all[fd].open; }
bool descriptor_is_inherited(long fd) { return descriptor_is_open(fd) && descriptors->all[fd].inherited; }
bool descriptor_is_new(long fd) { return descriptor_is_open(fd) && descriptors->all[fd].replaced; }
bool descriptor_is_null(long fd) {
  return descriptor_is_open(fd) && descriptors->all[fd].null && !descriptors->all[fd].changed;
}

int lowest_free_descriptor(int from) {
  for (int fd = from; fd >= 0 && fd < FD_FUZZER_IN; fd++)
    if (!descriptors->all[fd].open && !memory_file_owns(fd))
      return fd;
  return -1;
}

// Called before the descriptor changes.
static bool remember(int fd) {
  struct descriptor *d = &descriptors->all[fd];
  if (d->inherited && !d->backup) {
    long backup = SYS(fcntl, fd, F_DUPFD_CLOEXEC, FD_BACKUPS);
    if (backup < 0)
      return false;
    d->backup = (int)backup;
  }
  d->changed = true;
  if (fd >= descriptors->changed_end)
    descriptors->changed_end = fd + 1;
  return true;
}

long descriptor_opened(long result) {
  if ((uptr)result < FD_FUZZER_IN) {
    remember((int)result);
    descriptors->all[result].open = descriptors->all[result].replaced = true;
  }
  return result;
}

bool descriptor_exists(long fd) {
  if (LIKELY(descriptor_is_open(fd)))
    return true;
  return (uptr)fd < FD_FUZZER_IN && SYS(fcntl, fd, F_GETFD) >= 0 && descriptor_opened(fd) == fd;
}

static long close_descriptor(int fd) {
  if (!descriptor_exists(fd))
    return -EBADF;
  if (!remember(fd))
    return CANNOT_UNDO(GIVE_UP_DESCRIPTORS);
  descriptors->all[fd].open = false;
  return SYS(close, fd);
}

static long control_descriptor(const struct call *c) {
  int fd = (int)c->arguments[0];
  if (!descriptor_exists(fd))
    return -EBADF;
  switch ((int)c->arguments[1]) {
  case F_GETFD:
  case F_GETFL:
  case F_GETLK:
    return perform(c);
  case F_DUPFD:
  case F_DUPFD_CLOEXEC:
    return lowest_free_descriptor((int)c->arguments[2]) < 0 ? CANNOT_UNDO(GIVE_UP_DESCRIPTORS)
                                                            : descriptor_opened(perform(c));
  case F_SETFD:
  case F_SETFL:
    return remember(fd) ? perform(c) : CANNOT_UNDO(GIVE_UP_DESCRIPTORS);
  default:
    return descriptor_is_inherited(fd) ? CANNOT_UNDO(GIVE_UP_DESCRIPTORS) : perform(c);
  }
}

long perform_opening(const struct call *c) {
  memory_file_make_real();
  if (lowest_free_descriptor(0) < 0)
    return CANNOT_UNDO(GIVE_UP_DESCRIPTORS);
  long result = perform_waiting(c);
  // The kernel gives out the lowest free numbers.
  int fd = lowest_free_descriptor(0);
  while (fd >= 0 && descriptor_exists(fd))
    fd = lowest_free_descriptor(fd);
  if (fd < 0 && trap_is_armed())
    stop_rewinding(GIVE_UP_DESCRIPTORS);
  return result;
}

static bool lists_own_descriptors(int fd) {
  struct stat folder = {0}, own = {0};
  return SYS(fstat, fd, &folder) == 0 && SYS(stat, "/proc/self/fd", &own) == 0 && same_inode(&folder, &own);
}

// The kernel lists descriptors in their order, so ours come last.
long list_folder(const struct call *c) {
  long size = perform(c);
  for (long at = 0; at < size;) {
    const struct folder_entry *entry = (const void *)(c->arguments[1] + at);
    int number;
    parse_number(entry->name, &number);
    if (number >= FD_FUZZER_IN)
      return lists_own_descriptors((int)c->arguments[0]) ? at : size;
    at += entry->size;
  }
  return size;
}

long descriptors_call(const struct call *c) {
  const long *a = c->arguments;
  // Only closing some other file leaves the input's descriptors as they are.
  if (c->number != SYS_close || memory_file_owns((int)a[0]))
    memory_file_make_real();
  switch (c->number) {
  case SYS_close:
    return close_descriptor((int)a[0]);
  case SYS_close_range:
    if (a[2] || (u32)a[0] > (u32)a[1])
      break;
    for (u32 fd = a[0]; fd <= (u32)a[1] && fd < FD_FUZZER_IN; fd++)
      if (descriptor_is_open(fd) && cannot_undo(close_descriptor((int)fd)))
        return CANNOT_UNDO(GIVE_UP_DESCRIPTORS);
    return 0;
  case SYS_dup2:
  case SYS_dup3:
    if (!descriptor_exists((int)a[0]))
      return -EBADF;
    if ((u32)a[1] >= FD_FUZZER_IN || !remember((int)a[1]))
      break;
    return descriptor_opened(perform(c));
  case SYS_recvmsg:
    return descriptor_exists((int)a[0]) ? perform_opening(c) : -EBADF;
  case SYS_flock: // the lock would stay with the snapshot's descriptor
    break;
  case SYS_fcntl:
    return control_descriptor(c);
  default: { // a pipe or a pair of sockets
    int first = lowest_free_descriptor(0);
    if (first < 0 || lowest_free_descriptor(first + 1) < 0)
      break;
    long result = perform(c);
    const int *pair = (const int *)a[c->number == SYS_socketpair ? 3 : 0];
    for (int i = 0; result == 0 && i < 2; i++)
      descriptor_opened(pair[i]);
    return result;
  }
  }
  return CANNOT_UNDO(GIVE_UP_DESCRIPTORS);
}

void descriptors_make_real(void) {
  for (struct descriptor *d = descriptors->all; d < descriptors->all + FD_FUZZER_IN; d++)
    if (d->backup)
      SYS(close, d->backup), d->backup = 0;
}

static void close_all_new(void) {
  for (int first = 0, end; first < FD_FUZZER_IN; first = end + 1) {
    for (end = first; end < FD_FUZZER_IN && !descriptors->all[end].inherited;)
      descriptors->all[end++].open = false;
    if (end > first)
      close_descriptors(first, end - 1);
  }
}

void descriptors_undo(bool unknown) {
  if (unknown)
    close_all_new();
  for (int fd = 0; fd < descriptors->changed_end; fd++) {
    struct descriptor *d = &descriptors->all[fd];
    if (d->changed && d->inherited) {
      SYS(dup3, d->backup, fd, d->flags & FD_CLOEXEC ? O_CLOEXEC : 0);
      SYS(fcntl, fd, F_SETFL, d->status_flags);
    } else if (d->changed && d->open) {
      SYS(close, fd);
    }
    d->open = d->inherited;
    d->changed = d->replaced = false;
  }
  descriptors->changed_end = 0;
}
