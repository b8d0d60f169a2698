// Channels: the pipes, sockets, and epoll and eventfd descriptors that a start-up has made. A late snapshot holds them
// if no data waits in them, and they are drained after each input. If that fails, later start-ups end before their
// first channel.
#include "child/rewind/files.h"
#include "child/rewind/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#define MAX_WATCHES 256
#define MAX_DRAININGS 256

static NOT_REWOUND struct channels {
  uptr count, watch_count, changed_count;
  // A file that is written in place is held too, but no input may use it.
  enum { HELD_NOT, HELD_CHANNEL, HELD_FILE } held[FD_FUZZER_IN];
  struct pollfd polled[FD_FUZZER_IN];
  short at_snapshot[FD_FUZZER_IN];
  struct watch {
    int set, fd;
    struct epoll_event event;
  } watches[MAX_WATCHES], changed[MAX_WATCHES];
  char text[MAX_WATCHES * 128];
} *channels;

void channels_snapshot(void) { channels = reserve_not_rewound(sizeof *channels); }
bool channels_are_held(void) { return channels->count; }
static bool channel_is_held(long fd) { return (uptr)fd < FD_FUZZER_IN && channels->held[fd]; }

static bool is_channel(int fd) {
  struct stat file = {0};
  return descriptor_is_new(fd) && SYS(fstat, fd, &file) == 0 && !is_plain_file(&file);
}

// A start-up may talk only to the kernel by netlink, to /dev/log, or to a socket that does not exist. Any other peer
// would keep state that we cannot restore.
static bool may_talk_to(long address, long size) {
  if (!address)
    return true;
  struct sockaddr_un peer = {0};
  if (!readable(round_down(address, sizeof address)))
    return false;
  copy_bytes(&peer, (const void *)address, smaller((socklen_t)size, sizeof peer - 1));
  return peer.sun_family == AF_NETLINK ||
         (peer.sun_family == AF_UNIX && *peer.sun_path &&
          (same_text(peer.sun_path, "/dev/log") || SYS(access, peer.sun_path, 0) == -ENOENT));
}

static bool may_poll(const struct pollfd *all, uptr count) {
  for (uptr i = 0; i < count; i++)
    if (!readable(round_down((uptr)&all[i], sizeof *all)) || (all[i].fd >= 0 && !is_channel(all[i].fd)))
      return false;
  return true;
}

static bool may_select(const long *a) {
  for (int set = 1; set <= 3; set++)
    for (int fd = 0; a[set] && fd < (int)a[0]; fd++)
      if (!readable(round_down(a[set] + fd / 8, 8)) || (((const u8 *)a[set])[fd / 8] >> fd % 8 & 1 && !is_channel(fd)))
        return false;
  return true;
}

static bool only_transfers(const struct call *c) {
  return (traits_of(c) & TRANSFERS) || (c->number == SYS_ioctl && ioctl_only_asks(c->arguments[1]));
}

bool channels_may_precede(const struct call *c) {
  const long *a = c->arguments;
  int fd = (int)a[0];
  if (traits_of(c) & MAKES_CHANNEL)
    return true;
  switch (c->number) {
  case SYS_signalfd4:
    return fd == -1;
  case SYS_socket:
    return (int)a[0] == AF_UNIX || (int)a[0] == AF_NETLINK;
  case SYS_poll:
  case SYS_ppoll:
    return may_poll((const void *)a[0], (u32)a[1]);
  case SYS_select:
  case SYS_pselect6:
    return may_select(a);
  case SYS_epoll_ctl:
    return is_channel(fd) && is_channel((int)a[2]);
  case SYS_bind:
    return is_channel(fd) && may_talk_to(a[1], a[2]) && a[1] && *(const sa_family_t *)a[1] == AF_NETLINK;
  case SYS_connect:
    return is_channel(fd) && may_talk_to(a[1], a[2]);
  case SYS_sendto:
    return is_channel(fd) && may_talk_to(a[4], a[5]);
  case SYS_sendmsg:
    return is_channel(fd) && readable(a[1]) &&
           may_talk_to((long)((const struct msghdr *)a[1])->msg_name, ((const struct msghdr *)a[1])->msg_namelen);
  case SYS_setsockopt:
  case SYS_inotify_add_watch:
  case SYS_fcntl:
    return is_channel(fd);
  default:
    return (only_transfers(c) || (c->number == SYS_ioctl && ((u32)a[1] == FIONBIO || (u32)a[1] == FIOCLEX))) &&
           is_channel(fd);
  }
}

static const char *past_label(const char *at) {
  while (*at && *at != ':')
    at++;
  at += *at != 0;
  while (*at == ' ')
    at++;
  return at;
}

// The kernel has a line for each: "tfd: 5 events: 19 data: 5 ...".
static bool note_watches(int set) {
  u8 path[48];
  copy_number(copy_text(path, sizeof path, "/proc/self/fdinfo/"), set);
  long size = read_text((char *)path, channels->text, sizeof channels->text);
  for (const char *at = channels->text; *at; at++) {
    if (!starts_with(at, "\ntfd:"))
      continue;
    if (channels->watch_count == MAX_WATCHES)
      return false;
    int fd;
    uptr events, data;
    at = parse_hex(past_label(parse_hex(past_label(parse_number(past_label(at), &fd)), &events)), &data);
    channels->watches[channels->watch_count++] = (struct watch){set, fd, {events, {.u64 = data}}};
  }
  return size > 0 && (uptr)size + 1 < sizeof channels->text;
}

static bool is_written_in_place(int fd) {
  struct stat file = {0};
  long flags = SYS(fcntl, fd, F_GETFL);
  return (flags & O_ACCMODE) != O_RDONLY && !(flags & O_APPEND) && SYS(fstat, fd, &file) == 0 && S_ISREG(file.st_mode);
}

static bool is_quiet(const struct pollfd *p) {
  int waiting = 0;
  return !(p->revents & POLLIN) || ((p->revents & POLLHUP) && SYS(ioctl, p->fd, FIONREAD, &waiting) == 0 && !waiting);
}

bool channels_hold(void) {
  bool possible = true;
  for (int fd = 0; fd < FD_FUZZER_IN; fd++) {
    if (is_channel(fd)) {
      channels->held[fd] = HELD_CHANNEL;
      possible &= note_watches(fd);
    } else if (descriptor_is_new(fd) && is_written_in_place(fd)) {
      channels->held[fd] = HELD_FILE;
    }
    if (channels->held[fd])
      channels->polled[channels->count++] =
          (struct pollfd){fd, channels->held[fd] == HELD_FILE ? 0 : POLLIN | POLLRDHUP};
  }
  SYS(poll, channels->polled, channels->count, 0);
  for (uptr i = 0; i < channels->count; i++) {
    channels->at_snapshot[i] = channels->polled[i].revents;
    possible &= is_quiet(&channels->polled[i]);
  }
  if (!possible)
    set_bytes(channels, 0, sizeof *channels);
  return possible;
}

static bool note_changed_watch(int set, int fd) {
  // A descriptor that the input made is closed by the rewind, and so leaves the set by itself.
  if (!descriptor_is_inherited(fd))
    return true;
  for (const struct watch *w = channels->changed; w < channels->changed + channels->changed_count; w++)
    if (w->set == set && w->fd == fd)
      return true;
  if (channels->changed_count == MAX_WATCHES)
    return false;
  channels->changed[channels->changed_count++] = (struct watch){set, fd};
  return true;
}

bool channels_can_undo(const struct call *c, enum effect effect) {
  const long *a = c->arguments;
  int fd = (int)a[0];
  if (LIKELY(!channels->count))
    return true;
  if (c->number == SYS_epoll_ctl)
    return !channel_is_held(fd) || note_changed_watch(fd, (int)a[2]);
  if (c->number == SYS_close_range) {
    for (const struct pollfd *p = channels->polled; p < channels->polled + channels->count; p++)
      if ((u32)a[0] <= (u32)p->fd && (u32)p->fd <= (u32)a[1])
        return false;
    return true;
  }
  if ((c->number == SYS_dup2 || c->number == SYS_dup3) && channel_is_held((int)a[1]))
    return false;
  bool takes_descriptor = effect == ON_DESCRIPTOR || c->number == SYS_dup || c->number == SYS_sendfile ||
                          (effect == DESCRIPTORS && c->number != SYS_socketpair);
  if (!takes_descriptor || !channel_is_held(fd) || c->number == SYS_fstat)
    return true;
  if (c->number == SYS_fcntl)
    return (int)a[1] == F_GETFD || (int)a[1] == F_SETFD || (int)a[1] == F_GETFL || (int)a[1] == F_SETFL;
  return channels->held[fd] == HELD_CHANNEL && only_transfers(c);
}

static void restore_watches(void) {
  // A subprocess shares the sets, and does not say what it changes.
  bool may_differ = channels->changed_count || children_may_live();
  while (channels->changed_count) {
    const struct watch *w = &channels->changed[--channels->changed_count];
    SYS(epoll_ctl, w->set, EPOLL_CTL_DEL, w->fd, 0);
  }
  for (struct watch *w = channels->watches; w < channels->watches + channels->watch_count; w++)
    if ((!may_differ || SYS(epoll_ctl, w->set, EPOLL_CTL_ADD, w->fd, &w->event) < 0) &&
        (w->event.events & EPOLLONESHOT))
      SYS(epoll_ctl, w->set, EPOLL_CTL_MOD, w->fd, &w->event);
}

bool channels_undo(void) {
  if (LIKELY(!channels->count))
    return true;
  restore_watches();
  for (uptr round = 0; round < MAX_DRAININGS; round++) {
    bool differs = false;
    SYS(poll, channels->polled, channels->count, 0);
    for (uptr i = 0; i < channels->count; i++) {
      const struct pollfd *p = &channels->polled[i];
      differs |= p->revents != channels->at_snapshot[i];
      if (p->revents & ~channels->at_snapshot[i] & POLLIN)
        SYS(read, p->fd, channels->text, sizeof channels->text);
    }
    if (!differs)
      return true;
  }
  return false;
}
