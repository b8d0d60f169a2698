// poll, select and epoll. If one of the descriptors is a fake socket, the client acts before any timeout could pass.
#include "child/network/network.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

#define MASK_SIZE 8

// What each epoll set waits for, by its descriptor. A bit is never cleared: a stale one costs only time.
static u8 epoll_interests[1024];

static long or_in_vain(long ready) { return ready ? ready : failing(EAGAIN); }
static bool is_zero(const struct timespec *time) { return time && !time->tv_sec && !time->tv_nsec; }

// Gives 0 if the caller is to make the real call.
static long wait_for(long (*attempt)(const struct wait *), void *argument, u32 interest, bool blocks) {
  long ready = interest ? wait_with_client(&(struct wait){attempt, argument, interest, blocks}) : 0;
  return ready < 0 && errno == EAGAIN ? 0 : ready;
}

struct polling {
  struct pollfd *all;
  uptr count;
  const void *mask;
};

static long try_polling(const struct wait *w) {
  const struct polling *p = w->argument;
  return or_in_vain(CALL(ppoll, p->all, p->count, &(struct timespec){0}, p->mask, MASK_SIZE));
}

static int network_ppoll(struct pollfd *all, uptr count, const struct timespec *timeout, const void *mask) {
  u32 interest = 0;
  for (uptr i = 0; i < count; i++)
    interest |= interest_in(fake_socket_at(all[i].fd));
  long ready = wait_for(try_polling, &(struct polling){all, count, mask}, interest, !is_zero(timeout));
  struct timespec left = timeout ? *timeout : (struct timespec){0};
  return (int)(ready ? ready : CALL_AND_WAIT(ppoll, all, count, timeout ? &left : 0, mask, MASK_SIZE));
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

static int select_until(int count, u8 *reads, u8 *writes, u8 *others, struct timespec *left, const void *mask) {
  u32 interest = 0;
  for (int fd = 0; reads && fd < count; fd++)
    interest |= reads[fd / 8] >> fd % 8 & 1 ? interest_in(fake_socket_at(fd)) : 0;
  struct selecting s = {count, {reads, writes, others}, {(uptr)mask, MASK_SIZE}};
  long ready = wait_for(try_selecting, &s, interest, !is_zero(left));
  return (int)(ready ? ready : CALL_AND_WAIT(pselect6, count, reads, writes, others, left, s.mask));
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

static int network_epoll_ctl(int set, int operation, int fd, void *event) {
  if ((uptr)set < sizeof epoll_interests && operation == EPOLL_CTL_ADD)
    epoll_interests[set] |= interest_in(fake_socket_at(fd));
  return (int)CALL(epoll_ctl, set, operation, fd, event);
}

struct epolling {
  int set, room;
  void *events;
  const void *mask;
};

static long try_epolling(const struct wait *w) {
  const struct epolling *e = w->argument;
  return or_in_vain(CALL(epoll_pwait, e->set, e->events, e->room, 0, e->mask, MASK_SIZE));
}

static long wait_for_events(struct epolling e, bool blocks) {
  return wait_for(try_epolling, &e, (uptr)e.set < sizeof epoll_interests ? epoll_interests[e.set] : 0, blocks);
}

static int network_epoll_pwait(int set, void *events, int room, int ms, const void *mask) {
  long ready = wait_for_events((struct epolling){set, room, events, mask}, ms != 0);
  return (int)(ready ? ready : CALL_AND_WAIT(epoll_pwait, set, events, room, ms, mask, MASK_SIZE));
}

static int network_epoll_wait(int set, void *events, int room, int ms) {
  return network_epoll_pwait(set, events, room, ms, 0);
}

static int network_epoll_pwait2(int set, void *events, int room, const struct timespec *timeout, const void *mask) {
  uptr ms = timeout ? smaller(timeout->tv_sec, 1000000) * 1000 + (timeout->tv_nsec + 999999) / 1000000 : 0;
  return network_epoll_pwait(set, events, room, timeout ? (int)ms : -1, mask);
}

const struct redirect wait_redirects[] = {
    REDIRECT(ppoll),      REDIRECT(poll),         REDIRECT(pselect),
    REDIRECT(select),     REDIRECT(epoll_ctl),    REDIRECT(epoll_pwait),
    REDIRECT(epoll_wait), REDIRECT(epoll_pwait2), {0},
};
