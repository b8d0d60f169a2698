// The network's own descriptors. Servers often close all that they do not know, and would so cut the client off.
#include "child/network/network.h"

#include <fcntl.h>

// Ours keep out of the way of the program's descriptors, and below those of the fork server. Two are for
// /proc and the replies.
#define FIRST_OWN_DESCRIPTOR (FD_FUZZER_IN - MAX_FAKE_SOCKETS - 2)

static bool guarded_descriptors[256];

static bool is_guarded(u32 fd) { return fd < COUNT_OF(guarded_descriptors) && guarded_descriptors[fd]; }

int descriptor_keep(int fd) {
  int moved = (int)CALL(fcntl, fd, F_DUPFD_CLOEXEC, FIRST_OWN_DESCRIPTOR);
  if (moved < 0)
    return fd;
  CALL(close, fd);
  if ((uptr)moved < COUNT_OF(guarded_descriptors))
    guarded_descriptors[moved] = true;
  return moved;
}

void descriptor_drop(int fd) {
  if (is_guarded(fd))
    guarded_descriptors[fd] = false;
  CALL(close, fd);
}

static int network_close(int fd) { return is_guarded(fd) ? failing(EBADF) : (int)CALL(close, fd); }

static int network_close_range(u32 first, u32 last, int flags) {
  if (first > last)
    return failing(EINVAL);
  for (u32 fd = first; fd <= last && fd < COUNT_OF(guarded_descriptors); fd++) {
    if (!is_guarded(fd))
      continue;
    if (first < fd && CALL(close_range, first, fd - 1, flags) < 0)
      return -1;
    first = fd + 1;
  }
  return first > last ? 0 : (int)CALL(close_range, first, last, flags);
}

// Where close_range is refused, libc's own fallback would get past network_close.
static void network_closefrom(int first) {
  first = first < 0 ? 0 : first;
  if (network_close_range(first, ~0u, 0) == 0)
    return;
  for (int fd = first; fd < (int)COUNT_OF(guarded_descriptors); fd++)
    network_close(fd);
  close_descriptors(larger(first, COUNT_OF(guarded_descriptors)), ~0u);
}

const struct redirect descriptor_redirects[] = {REDIRECT(close), REDIRECT(close_range), REDIRECT(closefrom), {0}};
