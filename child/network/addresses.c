// Binding and connecting fake sockets, and the addresses of both their ends.
#include "child/network/network.h"

#include <fcntl.h>

static u16 port_in(const union address *a) { return __builtin_bswap16(a->v4.sin_port); }

// An abstract name begins with an @, as in the kernel's own lists.
static void name_of(const struct fake_socket *s, u8 name[sizeof block->socket.name]) {
  const char *path = s->address.local.sun_path;
  if (is_internet(s))
    copy_number(copy_text(name, 8, s->type == SOCK_STREAM ? "tcp:" : "udp:"), port_in(&s->address));
  else
    copy_text(copy_text(name, 8, *path ? "unix:" : "unix:@"), sizeof s->address.local.sun_path - !*path, path + !*path);
}

void bind_if_unbound(struct fake_socket *s) {
  if (is_internet(s) && !s->address.v4.sin_port)
    s->address.v4.sin_port = __builtin_bswap16(CLIENT_PORT + 1 + (s - net->sockets));
}

// A program may bind the address only to see whether it can, or bind it anew for each datagram.
static bool target_is_vacant(const struct fake_socket *s) {
  const struct client *client = &net->client;
  return !client->target ||
         ((client->stage == CLIENT_NOT_STARTED || s->type == SOCK_DGRAM) && fake_socket_is_closed(client->target));
}

static int network_bind(int fd, const union address *address, socklen_t size) {
  struct fake_socket *s = fake_socket_at(fd);
  if (!s && !(s = fake_socket_replace(fd)))
    return (int)CALL(bind, fd, address, size);
  if (s->bound || !address)
    return failing(EINVAL);
  copy_bytes(&s->address, address, smaller(size, sizeof *address));
  s->address.any.sa_family = s->family;
  s->bound = true;
  bind_if_unbound(s);
  if (!is_internet(s) && s->family != AF_UNIX)
    return 0;
  u8 name[sizeof block->socket.name], *list = net->bound_list, *end = list + text_size((char *)list);
  name_of(s, name);
  end = copy_text(end, list + sizeof net->bound_list - end, *list ? ", " : "");
  copy_text(end, list + sizeof net->bound_list - end, (char *)name);
  if (same_text((char *)name, (char *)block->socket.name) && target_is_vacant(s)) {
    s->talks_to_client = s->type == SOCK_DGRAM && !is_internet(s);
    net->client.target = set_of(s);
  }
  return 0;
}

void fail_unbound(const char *what_it_does) {
  u8 text[sizeof block->reports.message], *at = text;
  const char *const parts[] = {what_it_does,
                               ", and has bound ",
                               *net->bound_list ? (char *)net->bound_list : "nothing",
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
  if (s->type == SOCK_DGRAM || s->connected)
    return failing(s->type == SOCK_DGRAM ? EOPNOTSUPP : EINVAL);
  bind_if_unbound(s);
  s->listens = true;
  return 0;
}

bool is_client_address(const struct fake_socket *s, const void *address) {
  return address && is_internet(s) && port_in(address) == CLIENT_PORT;
}

bool shares_port_with_target(const struct fake_socket *s) {
  return port_in(&s->address) == port_in(&socket_in(net->client.target)->address);
}

static int network_connect(int fd, const union address *address, socklen_t size) {
  struct fake_socket *s = fake_socket_at(fd);
  if (!s)
    return (int)CALL_AND_WAIT(connect, fd, address, size);
  if (s->type == SOCK_STREAM)
    return failing(s->connected || s->listens ? EISCONN : ECONNREFUSED);
  if (!address || size < sizeof address->any.sa_family)
    return failing(EINVAL);
  s->connected = address->any.sa_family != AF_UNSPEC;
  copy_bytes(&s->peer, address, smaller(size, sizeof *address));
  bind_if_unbound(s);
  if (is_internet(s))
    s->talks_to_client = s->connected && is_client_address(s, address);
  if (is_internet(s) && s->talks_to_client)
    net->client.session = set_of(s);
  else if (net->client.session == set_of(s))
    net->client.session = 0;
  return 0;
}

static socklen_t size_of_address(const union address *a) {
  const char *path = a->local.sun_path;
  if (a->any.sa_family == AF_INET || a->any.sa_family == AF_INET6)
    return a->any.sa_family == AF_INET ? sizeof a->v4 : sizeof a->v6;
  // A path counts with the 0 at its end, and an abstract name with the one at its start.
  uptr letters = text_size(path + !*path);
  return sizeof a->any.sa_family + letters + !!letters;
}

static void tell_address(union address a, void *out, socklen_t *room) {
  if (out && room) {
    copy_bytes(out, &a, smaller(size_of_address(&a), *room));
    *room = size_of_address(&a);
  }
}

static union address on_loopback(union address a) {
  if (a.any.sa_family == AF_INET && !a.v4.sin_addr.s_addr)
    a.v4.sin_addr.s_addr = __builtin_bswap32(INADDR_LOOPBACK);
  else if (a.any.sa_family == AF_INET6 && IN6_IS_ADDR_UNSPECIFIED(&a.v6.sin6_addr))
    a.v6.sin6_addr.s6_addr[15] = 1;
  return a;
}

union address address_reached(const struct fake_socket *s) { return on_loopback(s->address); }

void tell_client_address(const struct fake_socket *s, void *out, socklen_t *room) {
  union address a = {.local = {s->family}};
  a.v4.sin_port = is_internet(s) ? __builtin_bswap16(CLIENT_PORT) : 0;
  tell_address(on_loopback(a), out, room);
}

static int network_getsockname(int fd, void *out, socklen_t *room) {
  const struct fake_socket *s = fake_socket_at(fd);
  if (!s)
    return (int)CALL(getsockname, fd, out, room);
  tell_address(s->connected ? address_reached(s) : s->address, out, room);
  return 0;
}

static int network_getpeername(int fd, void *out, socklen_t *room) {
  const struct fake_socket *s = fake_socket_at(fd);
  if (!s)
    return (int)CALL(getpeername, fd, out, room);
  if (!s->connected)
    return failing(ENOTCONN);
  if (set_of(s) == net->client.connection)
    tell_client_address(s, out, room);
  else
    tell_address(s->peer, out, room);
  return 0;
}

// A fake Unix socket has no file, so chmod and chown of its path have to be faked too.
static bool names_fake_socket(const char *path) {
  for (const struct fake_socket *s = net->sockets; path && s < net->sockets + net->socket_count; s++)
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

const struct redirect address_redirects[] = {
    REDIRECT(bind),        REDIRECT(listen), REDIRECT(connect), REDIRECT(getsockname),
    REDIRECT(getpeername), REDIRECT(chmod),  REDIRECT(chown),   {0},
};
