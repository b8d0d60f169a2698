// poll, select and epoll. If one of the descriptors is a fake socket, the client acts before any timeout could pass.
#include "child/network/network.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/stat.h>

#define NO_TIMEOUT (~0ull)
// An event loop puts work off by a short timeout. So many of those may pass before the input ends.
#define SHORT_TIMEOUT_NS (100 * MILLISECOND)
#define MAX_TIMEOUTS 4

// The epoll sets, by their descriptors. A socket that is closed stays in its set, which does no harm.
static struct epoll_set {
  bool exists;
  short outer; // one more than the descriptor of a set that watches this one, or 0
  socket_set sockets;
} epoll_sets[1024];
static int epoll_sets_end;

static struct epoll_set *epoll_set_at(int fd) {
  return fd >= 0 && fd < epoll_sets_end && epoll_sets[fd].exists ? &epoll_sets[fd] : 0;
}

static socket_set sockets_in_epoll(int fd, int depth) {
  enum { DEEPEST_NESTING = 5 };
  socket_set sockets = epoll_set_at(fd) ? epoll_sets[fd].sockets : 0;
  for (int inner = 0; depth < DEEPEST_NESTING && inner < epoll_sets_end; inner++)
    if (epoll_sets[inner].exists && epoll_sets[inner].outer == fd + 1)
      sockets |= sockets_in_epoll(inner, depth + 1);
  return sockets;
}

// The number of a set that has been closed may stand for a file by now. A set has no type of file.
static bool is_epoll_set(int fd) {
  struct stat file = {0};
  return epoll_set_at(fd) && SYS(fstat, fd, &file) == 0 && !(file.st_mode & S_IFMT);
}

static socket_set sockets_behind(int fd) {
  return is_epoll_set(fd) ? sockets_in_epoll(fd, 0) : set_of(fake_socket_at(fd));
}

static long or_in_vain(long ready) { return ready ? ready : failing(EAGAIN); }
static u64 timeout_in(const struct timespec *time) { return time ? in_nanoseconds(*time) : NO_TIMEOUT; }

// What is left for the real call to do.
struct polled {
  // It is not made if the wait has failed, found something, or was only a look.
  bool is_done;
  long ready;
  u64 nap_ns; // 0 unless it is a nap
};

static struct polled poll_with_client(struct wait w, u64 timeout_ns, bool has_descriptors) {
  // A loop that had short timeouts before the client came has them for a timer, and not for the input.
  static THREAD_LOCAL u32 timeouts;
  bool is_short = timeout_ns && timeout_ns <= SHORT_TIMEOUT_NS;
  if (w.sockets && timeout_ns && timeout_ns < SECOND && net->client.stage == CLIENT_NOT_STARTED)
    timeouts = MAX_TIMEOUTS;
  if (!has_descriptors && timeout_ns != NO_TIMEOUT)
    return (struct polled){.nap_ns = timeout_ns};
  if (!w.sockets && !(timeout_ns && serves_subprocesses()))
    return (struct polled){0};
  w.blocks = w.is_interruptible = timeout_ns;
  w.may_time_out = w.sockets && is_short && timeouts < MAX_TIMEOUTS;
  w.is_brief = !w.sockets && timeout_ns != NO_TIMEOUT;
  int error = errno;
  long ready = w.sockets ? wait_with_client(&w) : block_with_client(&w);
  if (!would_block(ready))
    return (struct polled){true, ready};
  errno = error;
  bool times_out = w.may_time_out && client_next_step() == STEP_END;
  timeouts += times_out;
  return (struct polled){.nap_ns = times_out ? timeout_ns : 0};
}

struct polling {
  struct pollfd *all;
  uptr count;
};

static long try_polling(const struct wait *w) {
  const struct polling *p = w->argument;
  return or_in_vain(CALL(ppoll, p->all, p->count, &(struct timespec){0}, w->mask, SIGNAL_MASK_SIZE));
}

static int network_ppoll(struct pollfd *all, uptr count, const struct timespec *timeout, const void *mask) {
  struct wait w = {try_polling, &(struct polling){all, count}, .mask = mask};
  for (uptr i = 0; i < count; i++)
    w.sockets |= sockets_behind(all[i].fd);
  struct polled p = poll_with_client(w, timeout_in(timeout), count);
  struct timespec left = timeout ? *timeout : (struct timespec){0};
  return (int)(p.is_done ? p.ready
                         : CALL_AND_NAP(p.nap_ns, ppoll, all, count, timeout ? &left : 0, mask, SIGNAL_MASK_SIZE));
}

static int network_poll(struct pollfd *all, uptr count, int ms) {
  return network_ppoll(all, count, ms < 0 ? 0 : &(struct timespec){ms / 1000, ms % 1000 * 1000000l}, 0);
}

struct selecting {
  int count;
  u8 *sets[3];
  uptr mask[2];
};

// select empties its sets when nothing is ready, so each attempt works on copies.
static long try_selecting(const struct wait *w) {
  const struct selecting *s = w->argument;
  uptr size = round_up(s->count, 64) / 8;
  u8 copies[3][size + 1];
  for (int i = 0; i < 3; i++)
    copy_bytes(copies[i], s->sets[i], s->sets[i] ? size : 0);
  long ready = CALL(pselect6, s->count, s->sets[0] ? copies[0] : 0, s->sets[1] ? copies[1] : 0,
                    s->sets[2] ? copies[2] : 0, &(struct timespec){0}, s->mask);
  for (int i = 0; ready > 0 && i < 3; i++)
    copy_bytes(s->sets[i], copies[i], s->sets[i] ? size : 0);
  return or_in_vain(ready);
}

static bool is_selected(const u8 *set, int fd) { return set && set[fd / 8] >> fd % 8 & 1; }

static int select_until(int count, u8 *reads, u8 *writes, u8 *others, struct timespec *left, const void *mask) {
  if (count < 0)
    return failing(EINVAL);
  // Some pass the highest descriptor that they may ever have. The kernel then reads no further than its table reaches.
  if (count > FD_SETSIZE)
    count = (int)smaller(count, larger(descriptor_table_size(), FD_SETSIZE));
  struct selecting s = {count, {reads, writes, others}, {(uptr)mask, SIGNAL_MASK_SIZE}};
  struct wait w = {try_selecting, &s, .mask = mask};
  for (int fd = 0; fd < count; fd++)
    w.sockets |= is_selected(reads, fd) || is_selected(writes, fd) ? sockets_behind(fd) : 0;
  struct polled p = poll_with_client(w, timeout_in(left), count && (reads || writes || others));
  return (int)(p.is_done ? p.ready : CALL_AND_NAP(p.nap_ns, pselect6, count, reads, writes, others, left, s.mask));
}

static int network_pselect(int count, u8 *reads, u8 *writes, u8 *others, const struct timespec *timeout,
                           const void *mask) {
  struct timespec left = timeout ? *timeout : (struct timespec){0};
  return select_until(count, reads, writes, others, timeout ? &left : 0, mask);
}

static int network_select(int count, u8 *reads, u8 *writes, u8 *others, struct timeval *timeout) {
  if (!timeout)
    return select_until(count, reads, writes, others, 0, 0);
  struct timespec left = {timeout->tv_sec + timeout->tv_usec / 1000000, timeout->tv_usec % 1000000 * 1000};
  int ready = select_until(count, reads, writes, others, &left, 0);
  *timeout = (struct timeval){left.tv_sec, left.tv_nsec / 1000};
  return ready;
}

static int network_epoll_create1(int flags) {
  int fd = (int)CALL(epoll_create1, flags);
  if ((uptr)fd < COUNT_OF(epoll_sets)) {
    epoll_sets[fd] = (struct epoll_set){true};
    __atomic_fetch_max(&epoll_sets_end, fd + 1, __ATOMIC_SEQ_CST);
  }
  return fd;
}

static int network_epoll_create(int size) { return size > 0 ? network_epoll_create1(0) : failing(EINVAL); }

static int network_epoll_ctl(int fd, int operation, int watched, void *event) {
  struct epoll_set *set = epoll_set_at(fd);
  int result = (int)CALL(epoll_ctl, fd, operation, watched, event);
  if (result < 0 || !set || operation == EPOLL_CTL_MOD)
    return result;
  if (is_epoll_set(watched))
    epoll_sets[watched].outer = (short)(operation == EPOLL_CTL_ADD ? fd + 1 : 0);
  else if (operation == EPOLL_CTL_ADD)
    __atomic_fetch_or(&set->sockets, set_of(fake_socket_at(watched)), __ATOMIC_SEQ_CST);
  else
    __atomic_fetch_and(&set->sockets, ~set_of(fake_socket_at(watched)), __ATOMIC_SEQ_CST);
  return result;
}

struct epolling {
  int set, room;
  void *events;
};

static long try_epolling(const struct wait *w) {
  const struct epolling *e = w->argument;
  return or_in_vain(CALL(epoll_pwait, e->set, e->events, e->room, 0, w->mask, SIGNAL_MASK_SIZE));
}

static int network_epoll_pwait(int set, void *events, int room, int ms, const void *mask) {
  struct wait w = {try_epolling, &(struct epolling){set, room, events}, sockets_in_epoll(set, 0), .mask = mask};
  struct polled p = poll_with_client(w, ms < 0 ? NO_TIMEOUT : ms * MILLISECOND, true);
  return (int)(p.is_done ? p.ready
                         : CALL_AND_NAP(p.nap_ns, epoll_pwait, set, events, room, ms, mask, SIGNAL_MASK_SIZE));
}

static int network_epoll_wait(int set, void *events, int room, int ms) {
  return network_epoll_pwait(set, events, room, ms, 0);
}

static int network_epoll_pwait2(int set, void *events, int room, const struct timespec *timeout, const void *mask) {
  uptr ms = timeout ? smaller(timeout->tv_sec, 1000000) * 1000 + (timeout->tv_nsec + 999999) / 1000000 : 0;
  return network_epoll_pwait(set, events, room, timeout ? (int)ms : -1, mask);
}

const struct redirect poll_redirects[] = {
    REDIRECT(ppoll),
    REDIRECT(poll),
    REDIRECT(pselect),
    REDIRECT(select),
    REDIRECT(epoll_create),
    REDIRECT(epoll_ctl),
    REDIRECT(epoll_pwait),
    REDIRECT(epoll_wait),
    REDIRECT(epoll_create1),
    REDIRECT(epoll_pwait2),
    {0},
};
