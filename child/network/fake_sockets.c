// Making fake sockets, and knowing them again.
#include "child/network/network.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#define TYPE_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)

// Each process has its own. An entry counts only while the shared one has the same inode.
static struct own_end {
  u64 inode;
  int fd;
} own_ends[MAX_FAKE_SOCKETS];

static u64 socket_at(long fd) {
  struct stat status = {0};
  return SYS(fstat, fd, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

struct fake_socket *fake_socket_at(long fd) {
  u64 inode = net->socket_count ? socket_at(fd) : 0;
  for (struct fake_socket *s = net->sockets; inode && s < net->sockets + net->socket_count; s++)
    if (s->inode == inode)
      return s;
  return 0;
}

int own_end_of(socket_set one) {
  const struct own_end *end = one ? &own_ends[__builtin_ctzll(one)] : 0;
  return end && end->inode == socket_in(one)->inode ? end->fd : -1;
}

bool fake_socket_is_closed(socket_set one) {
  int end = own_end_of(one), maker = socket_in(one)->maker;
  if (end >= 0)
    return SYS(poll, (&(struct pollfd){end}), 1, 0) == 1;
  EACH_WAITER(w) {
    if (w->sockets & one)
      return false;
  }
  return maker && state_of_task(maker) == TASK_IS_GONE;
}

// There is no lock, because a subprocess might be killed while it holds one.
static struct fake_socket *claim_fake_socket(u64 inode) {
  const struct client *client = &net->client;
  for (u32 count; (count = SHARED_LOAD(net->socket_count)) < MAX_FAKE_SOCKETS;) {
    bool is_ours = __sync_bool_compare_and_swap(&net->sockets[count].inode, 0, inode);
    __sync_bool_compare_and_swap(&net->socket_count, count, count + 1);
    if (is_ours)
      return &net->sockets[count];
  }
  for (struct fake_socket *s = net->sockets; s < net->sockets + MAX_FAKE_SOCKETS; s++) {
    u64 old = s->inode;
    if (!(set_of(s) & (client->target | client->connection | client->session)) && fake_socket_is_closed(set_of(s)) &&
        __sync_bool_compare_and_swap(&s->inode, old, inode))
      return s;
  }
  fail("has more than 48 sockets open at once: configure it with fewer");
}

int fake_socket_open(int family, int type, int protocol, struct fake_socket **out) {
  int pair[2], kind = type & ~TYPE_FLAGS;
  if (CALL(socketpair, AF_UNIX, (kind == SOCK_STREAM ? kind : SOCK_SEQPACKET) | (type & TYPE_FLAGS), 0, pair) < 0)
    return -1;
  u64 inode = socket_at(pair[0]);
  struct fake_socket *s = *out = claim_fake_socket(inode);
  int maker = is_main_process() ? 0 : (int)SYS(getpid, 0);
  *s = (struct fake_socket){inode, family, kind, protocol, maker, .address.any = {family}};
  struct own_end *end = &own_ends[s - net->sockets];
  if (end->inode)
    descriptor_drop(end->fd);
  *end = (struct own_end){inode, descriptor_keep(pair[1])};
  return pair[0];
}

struct fake_socket *fake_socket_replace(int fd) {
  int type = 0, family = 0;
  SYS(getsockopt, fd, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof family});
  SYS(getsockopt, fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
  if (family != AF_UNIX)
    return 0;
  struct fake_socket *s = 0;
  int made = fake_socket_open(family, type | (int)(SYS(fcntl, fd, F_GETFL) & O_NONBLOCK), 0, &s);
  if (made >= 0) {
    options_adopt(s, fd, made);
    CALL(dup3, made, fd, SYS(fcntl, fd, F_GETFD) & FD_CLOEXEC ? O_CLOEXEC : 0);
    CALL(close, made);
  }
  return s;
}

// A Unix socket is real until it is bound.
static int network_socket(int family, int type, int protocol) {
  if (family == AF_UNIX || family == AF_NETLINK)
    return (int)CALL(socket, family, type, protocol);
  return fake_socket_open(family, type, protocol, &(struct fake_socket *){0});
}

const struct redirect socket_redirects[] = {REDIRECT(socket), {0}};
