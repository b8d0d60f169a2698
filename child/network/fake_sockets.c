// Making fake sockets, and all that has to do with their addresses and options.
#include "child/network/network.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#define MAX_FAKE_SOCKETS 48
// Our ends keep out of the way of the program's descriptors, and below those of the fork server.
#define FIRST_OWN_END (FD_FUZZER_IN - MAX_FAKE_SOCKETS)
#define CLIENT_PORT 49152
#define TYPE_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)

static struct fake_socket fake_sockets[MAX_FAKE_SOCKETS];
static u32 fake_socket_count, fake_sockets_lock;
// The addresses that the program has bound, spelt as in SANSHIFT_SOCKET.
static u8 bound_list[120];

static u64 socket_at(long fd) {
  struct stat status = {0};
  return SYS(fstat, fd, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

struct fake_socket *fake_socket_at(long fd) {
  u64 inode = fake_socket_count ? socket_at(fd) : 0;
  for (struct fake_socket *s = fake_sockets; inode && s < fake_sockets + fake_socket_count; s++)
    if (s->inode == inode)
      return s;
  return 0;
}

static struct fake_socket *free_fake_socket(void) {
  if (fake_socket_count < MAX_FAKE_SOCKETS)
    return &fake_sockets[fake_socket_count++];
  for (struct fake_socket *s = fake_sockets; s < fake_sockets + MAX_FAKE_SOCKETS; s++)
    if (s != client.target && s != client.connection && SYS(poll, (&(struct pollfd){s->ours}), 1, 0) == 1) {
      CALL(close, s->ours);
      return s;
    }
  return 0;
}

int fake_socket_open(int family, int type, struct fake_socket **out) {
  int pair[2], kind = type & ~TYPE_FLAGS;
  if (CALL(socketpair, AF_UNIX, (kind == SOCK_STREAM ? kind : SOCK_SEQPACKET) | (type & TYPE_FLAGS), 0, pair) < 0)
    return -1;
  while (__atomic_exchange_n(&fake_sockets_lock, 1, __ATOMIC_ACQUIRE))
    SYS(sched_yield, 0);
  if ((*out = free_fake_socket())) {
    int ours = (int)CALL(fcntl, pair[1], F_DUPFD_CLOEXEC, FIRST_OWN_END);
    if (ours >= 0)
      CALL(close, pair[1]);
    **out = (struct fake_socket){socket_at(pair[0]), ours >= 0 ? ours : pair[1], family, kind, .address.any = {family}};
  }
  __atomic_store_n(&fake_sockets_lock, 0, __ATOMIC_RELEASE);
  if (!*out)
    fail("has more than 48 sockets open at once: configure it with fewer");
  return pair[0];
}

static int network_socket(int family, int type, int protocol) {
  if (family == AF_UNIX || family == AF_NETLINK)
    return (int)CALL(socket, family, type, protocol);
  return fake_socket_open(family, type, &(struct fake_socket *){0});
}

static bool is_internet(const struct fake_socket *s) { return s->family == AF_INET || s->family == AF_INET6; }
static u16 port_in(const union address *a) { return __builtin_bswap16(a->v4.sin_port); }

// A local socket is real until it is bound.
static struct fake_socket *replace_local(int fd) {
  int type = 0, family = 0;
  SYS(getsockopt, fd, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof family});
  SYS(getsockopt, fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
  struct fake_socket *s = 0;
  int made = family == AF_UNIX ? fake_socket_open(family, type | (int)(SYS(fcntl, fd, F_GETFL) & O_NONBLOCK), &s) : -1;
  if (made >= 0) {
    CALL(dup3, made, fd, SYS(fcntl, fd, F_GETFD) & FD_CLOEXEC ? O_CLOEXEC : 0);
    CALL(close, made);
  }
  return s;
}

// An abstract name begins with an @, as in the kernel's own lists.
static void name_of(const struct fake_socket *s, u8 name[sizeof block->socket.name]) {
  const char *path = s->address.local.sun_path;
  if (is_internet(s))
    copy_number(copy_text(name, 8, s->type == SOCK_STREAM ? "tcp:" : "udp:"), port_in(&s->address));
  else
    copy_text(copy_text(name, 8, *path ? "unix:" : "unix:@"), sizeof s->address.local.sun_path - !*path, path + !*path);
}

static int network_bind(int fd, const union address *address, socklen_t size) {
  struct fake_socket *s = fake_socket_at(fd);
  if (!s && !(s = replace_local(fd)))
    return (int)CALL(bind, fd, address, size);
  if (s->bound || !address)
    return failing(EINVAL);
  copy_bytes(&s->address, address, smaller(size, sizeof *address));
  s->bound = true;
  if (is_internet(s) && !s->address.v4.sin_port)
    s->address.v4.sin_port = __builtin_bswap16(CLIENT_PORT + 1 + (s - fake_sockets));
  if (!is_internet(s) && s->family != AF_UNIX)
    return 0;
  u8 name[sizeof block->socket.name], *end = bound_list + text_size((char *)bound_list);
  name_of(s, name);
  end = copy_text(end, bound_list + sizeof bound_list - end, *bound_list ? ", " : "");
  copy_text(end, bound_list + sizeof bound_list - end, (char *)name);
  // A program may bind the address only to see whether it can.
  bool is_taken = client.target &&
                  (client.stage != CLIENT_NOT_STARTED || SYS(poll, (&(struct pollfd){client.target->ours}), 1, 0) == 0);
  if (!is_taken && same_text((char *)name, (char *)block->socket.name)) {
    client.target = s;
    s->talks_to_client = s->type == SOCK_DGRAM;
  }
  return 0;
}

void fail_unbound(const char *what_it_does) {
  u8 text[sizeof block->reports.message], *at = text;
  const char *const parts[] = {what_it_does,
                               ", and has bound ",
                               *bound_list ? (char *)bound_list : "nothing",
                               " but not ",
                               (char *)block->socket.name,
                               ": correct its arguments or SANSHIFT_SOCKET, and keep it in the foreground"};
  for (uptr i = 0; i < COUNT_OF(parts); i++)
    at = copy_text(at, text + sizeof text - at, parts[i]);
  fail((char *)text);
}

static int network_listen(int fd, int backlog) {
  struct fake_socket *s = fake_socket_at(fd);
  if (!s)
    return (int)CALL(listen, fd, backlog);
  if (s->type == SOCK_DGRAM)
    return failing(EOPNOTSUPP);
  s->listens = true;
  return 0;
}

bool is_client_address(const struct fake_socket *s, const void *address) {
  return address && is_internet(s) && port_in(address) == CLIENT_PORT;
}

static int network_connect(int fd, const union address *address, socklen_t size) {
  struct fake_socket *s = fake_socket_at(fd);
  if (!s)
    return (int)CALL_AND_WAIT(connect, fd, address, size);
  if (s->type == SOCK_STREAM)
    return failing(ECONNREFUSED);
  s->talks_to_client |= is_client_address(s, address);
  return 0;
}

static void tell_address(union address a, void *out, socklen_t *room) {
  socklen_t size = a.any.sa_family == AF_INET ? sizeof a.v4
                   : a.any.sa_family == AF_INET6
                       ? sizeof a.v6
                       : sizeof a.any.sa_family + text_size(a.local.sun_path) + !!*a.local.sun_path;
  if (out && room) {
    copy_bytes(out, &a, smaller(size, *room));
    *room = size;
  }
}

static union address on_loopback(union address a) {
  if (a.any.sa_family == AF_INET && !a.v4.sin_addr.s_addr)
    a.v4.sin_addr.s_addr = __builtin_bswap32(INADDR_LOOPBACK);
  else if (a.any.sa_family == AF_INET6 && IN6_IS_ADDR_UNSPECIFIED(&a.v6.sin6_addr))
    a.v6.sin6_addr.s6_addr[15] = 1;
  return a;
}

void tell_client_address(const struct fake_socket *s, void *out, socklen_t *room) {
  union address a = {.local = {s->family}};
  a.v4.sin_port = is_internet(s) ? __builtin_bswap16(CLIENT_PORT) : 0;
  tell_address(on_loopback(a), out, room);
}

static int network_getsockname(int fd, void *out, socklen_t *room) {
  const struct fake_socket *s = fake_socket_at(fd);
  if (!s)
    return (int)CALL(getsockname, fd, out, room);
  tell_address(s == client.connection ? on_loopback(s->address) : s->address, out, room);
  return 0;
}

static int network_getpeername(int fd, void *out, socklen_t *room) {
  const struct fake_socket *s = fake_socket_at(fd);
  if (!s)
    return (int)CALL(getpeername, fd, out, room);
  if (s != client.connection)
    return failing(ENOTCONN);
  tell_client_address(s, out, room);
  return 0;
}

static int network_setsockopt(int fd, int level, int name, const int *value, socklen_t size) {
  struct fake_socket *s = fake_socket_at(fd);
  if (!s)
    return (int)CALL(setsockopt, fd, level, name, value, size);
  s->tells_destination |=
      (level == IPPROTO_IP && name == IP_PKTINFO) || (level == IPPROTO_IPV6 && name == IPV6_RECVPKTINFO);
  return 0;
}

static int network_getsockopt(int fd, int level, int name, void *out, socklen_t *room) {
  const struct fake_socket *s = fake_socket_at(fd);
  if (!s || (level == SOL_SOCKET && name != SO_TYPE && name != SO_DOMAIN && name != SO_ACCEPTCONN))
    return (int)CALL(getsockopt, fd, level, name, out, room);
  if (level == IPPROTO_IP && name == IP_OPTIONS)
    *room = 0;
  set_bytes(out, 0, *room);
  if (level == SOL_SOCKET && *room >= sizeof(int))
    *(int *)out = name == SO_TYPE ? s->type : name == SO_DOMAIN ? s->family : s->listens;
  return 0;
}

// A fake Unix socket has no file, so chmod and chown of its path have to be faked too.
static bool names_fake_socket(const char *path) {
  for (const struct fake_socket *s = fake_sockets; path && s < fake_sockets + fake_socket_count; s++)
    if (s->family == AF_UNIX && *path && same_text(path, s->address.local.sun_path))
      return true;
  return false;
}

static int network_chmod(const char *path, mode_t mode) {
  return names_fake_socket(path) ? 0 : (int)CALL(fchmodat, AT_FDCWD, path, mode);
}

static int network_chown(const char *path, uid_t user, gid_t group) {
  return names_fake_socket(path) ? 0 : (int)CALL(fchownat, AT_FDCWD, path, user, group);
}

const struct redirect socket_redirects[] = {
    REDIRECT(socket),
    REDIRECT(bind),
    REDIRECT(listen),
    REDIRECT(connect),
    REDIRECT(getsockname),
    REDIRECT(getpeername),
    REDIRECT(setsockopt),
    REDIRECT(getsockopt),
    REDIRECT(chmod),
    REDIRECT(chown),
    {0},
};
