// Prints what the program sends to the client. Most of that never enters the socket, which saves two system calls and
// never blocks. The rest does, as from splice or from another program, and is collected at our end.
#include "child/network/network.h"

#include <fcntl.h>
#include <sys/stat.h>

static int replies = -1;
static struct stat replies_file;

// For each input, a template resets the offset of every descriptor but 1 and 2. Through a dup of such a stdout, replies
// would overwrite each other.
static bool stdout_has_offset(void) { return S_ISREG(replies_file.st_mode) && !(SYS(fcntl, 1, F_GETFL) & O_APPEND); }

// They get a descriptor of their own, because a server may close or replace its standard streams.
void replies_start(void) {
  if (SYS(fstat, 1, &replies_file) < 0)
    return;
  replies = block->options.serve && stdout_has_offset() ? 1 : descriptor_keep((int)SYS(dup, 1));
}

// A handler in the style of inetd has the connection itself as its stdout.
static bool replies_are_reachable(void) {
  struct stat file = {0};
  return SYS(fstat, replies, &file) == 0 && same_inode(&file, &replies_file);
}

static void print_reply(const u8 *bytes, uptr size) {
  for (long done; size; size -= done, bytes += done) {
    if ((done = CALL(write, replies, bytes, size)) < 0 && errno != EINTR)
      return;
    done = done < 0 ? 0 : done;
  }
}

bool replies_collect(void) {
  u8 bytes[PAGE];
  int end = own_end_of(net->client.connection);
  bool found = false;
  for (long got; end >= 0 && (got = SYS(recvfrom, end, bytes, sizeof bytes, MSG_DONTWAIT)) > 0; found = true)
    if (replies_are_reachable())
      print_reply(bytes, got);
  return found;
}

bool replies_print(const struct iovec *parts, uptr count) {
  if (net->has_forked && !replies_are_reachable())
    return false;
  if (net->has_forked)
    replies_collect();
  for (const struct iovec *part = parts; part < parts + count; part++)
    print_reply(part->iov_base, part->iov_len);
  return true;
}
