// Options of fake sockets. The kernel answers for them through a twin: a real socket of the same kind that is never
// bound, and lives for one call. What the program has set is kept in memory and put on each new twin, so a rewind, a
// snapshot and a fork need to know of no further descriptor.
#include "child/network/network.h"

#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>

// SIOCGSTAMP_OLD and SIOCGSTAMPNS_OLD, which older headers lack.
#define STAMP_IN_MICROSECONDS 0x8906
#define STAMP_IN_NANOSECONDS 0x8907

// The options of the firewall and of routing begin here, at the level of IPv4.
#define FIRST_FIREWALL_OPTION 64
#define IPV6_FLOW_LABELS 32
#define LOOPBACK_MTU 65535

// Joining a group would be announced on the real network, and root could change the machine's firewall.
static bool reaches_beyond_socket(int level, int name) {
  bool is_of_groups = name >= MCAST_JOIN_GROUP && name <= MCAST_MSFILTER;
  if (level == IPPROTO_IP)
    return is_of_groups || (name >= IP_ADD_MEMBERSHIP && name <= IP_MSFILTER) || name >= FIRST_FIREWALL_OPTION;
  return level == IPPROTO_IPV6 &&
         (is_of_groups || name == IPV6_JOIN_GROUP || name == IPV6_LEAVE_GROUP || name == IPV6_JOIN_ANYCAST ||
          name == IPV6_LEAVE_ANYCAST || name == IPV6_FLOW_LABELS || name == FIRST_FIREWALL_OPTION ||
          name == FIRST_FIREWALL_OPTION + 1);
}

// Negative if this machine has no such sockets. A raw one gets no twin, since that would receive real packets.
static long open_twin(const struct fake_socket *s) {
  if (s->family != AF_UNIX && !(is_internet(s) && (s->type == SOCK_STREAM || s->type == SOCK_DGRAM)))
    return -1;
  long twin = SYS(socket, s->family, s->type | SOCK_CLOEXEC, s->protocol);
  for (const struct socket_option *o = s->options; twin >= 0 && o < s->options + s->option_count; o++)
    SYS(setsockopt, twin, o->level, o->name, o->value, o->size);
  return twin;
}

static int close_twin(long twin, long result) {
  SYS(close, twin);
  return result < 0 ? failing((int)-result) : (int)result;
}

// QEMU passes on only some options. A guest's own machine would have known the others.
static bool is_unknown_to_emulator(void) { return host.translates && (errno == ENOPROTOOPT || errno == EOPNOTSUPP); }

static void forget_option(struct fake_socket *s, int level, int name) {
  u32 kept = 0;
  for (const struct socket_option *o = s->options; o < s->options + s->option_count; o++)
    if (o->level != level || o->name != name)
      s->options[kept++] = *o;
  s->option_count = kept;
}

static void keep_option(struct fake_socket *s, int level, int name, const void *value, socklen_t size) {
  // These two are one switch.
  if (level == SOL_SOCKET && (name == SO_TIMESTAMP || name == SO_TIMESTAMPNS))
    forget_option(s, level, name == SO_TIMESTAMP ? SO_TIMESTAMPNS : SO_TIMESTAMP);
  forget_option(s, level, name);
  if (!value || size > sizeof s->options->value || s->option_count >= COUNT_OF(s->options))
    return;
  struct socket_option *o = &s->options[s->option_count++];
  *o = (struct socket_option){level, name, size};
  copy_bytes(o->value, value, size);
}

int option_value(const struct fake_socket *s, int level, int name) {
  for (const struct socket_option *o = s->options; o < s->options + s->option_count; o++)
    if (o->level == level && o->name == name)
      return *o->value;
  return 0;
}

void options_inherit(struct fake_socket *connection, const struct fake_socket *listener) {
  for (const struct socket_option *o = listener->options; o < listener->options + listener->option_count; o++)
    if (is_internet(listener) || o->name == SO_PASSCRED)
      connection->options[connection->option_count++] = *o;
}

void options_adopt(struct fake_socket *s, int fd, int fresh) {
  const int names[] = {SO_PASSCRED, SO_TIMESTAMP, SO_TIMESTAMPNS, SO_RCVBUF,   SO_SNDBUF,
                       SO_RCVLOWAT, SO_RCVTIMEO,  SO_SNDTIMEO,    SO_REUSEADDR};
  for (uptr i = 0; i < COUNT_OF(names); i++) {
    int value[4] = {0}, usual[4] = {0};
    socklen_t size = sizeof value;
    SYS(getsockopt, fd, SOL_SOCKET, names[i], value, &size);
    SYS(getsockopt, fresh, SOL_SOCKET, names[i], usual, &(socklen_t){sizeof usual});
    bool differs = false;
    for (uptr word = 0; word < COUNT_OF(value); word++)
      differs |= value[word] != usual[word];
    // The kernel doubles the sizes that it is given.
    *value /= names[i] == SO_RCVBUF || names[i] == SO_SNDBUF ? 2 : 1;
    if (differs)
      keep_option(s, SOL_SOCKET, names[i], value, size);
  }
}

static int network_setsockopt(int fd, int level, int name, const void *value, socklen_t size) {
  struct fake_socket *s = fake_socket_at(fd);
  if (!s)
    return (int)CALL(setsockopt, fd, level, name, value, size);
  if (reaches_beyond_socket(level, name))
    return 0;
  long twin = open_twin(s);
  if (twin >= 0 && close_twin(twin, SYS(setsockopt, twin, level, name, value, size)) < 0 && !is_unknown_to_emulator())
    return -1;
  keep_option(s, level, name, value, size);
  return 0;
}

static int tell_number(int number, void *out, socklen_t *room) {
  *room = smaller(*room, sizeof number);
  copy_bytes(out, &number, *room);
  return 0;
}

// The pair was made by this user, as a local client would be.
static bool is_about_peer(int name) { return name == SO_PEERCRED || name == SO_PEERSEC || name == SO_PEERGROUPS; }

static int network_getsockopt(int fd, int level, int name, void *out, socklen_t *room) {
  const struct fake_socket *s = fake_socket_at(fd);
  if (!s || !out || !room || (level == SOL_SOCKET && (name == SO_ERROR || (!is_internet(s) && is_about_peer(name)))))
    return (int)CALL(getsockopt, fd, level, name, out, room);
  // The twin neither listens nor is connected.
  if (level == SOL_SOCKET && (name == SO_ACCEPTCONN || name == SO_TYPE || name == SO_DOMAIN))
    return tell_number(name == SO_TYPE ? s->type : name == SO_DOMAIN ? s->family : s->listens, out, room);
  if (s->connected && ((level == IPPROTO_IP && name == IP_MTU) || (level == IPPROTO_IPV6 && name == IPV6_MTU)))
    return tell_number(LOOPBACK_MTU + (level == IPPROTO_IPV6), out, room);
  long twin = open_twin(s);
  if (twin < 0)
    return tell_number(option_value(s, level, name), out, room);
  int result = close_twin(twin, SYS(getsockopt, twin, level, name, out, room));
  if (result < 0 && is_unknown_to_emulator())
    return tell_number(option_value(s, level, name), out, room);
  if (result == 0 && *room && level == IPPROTO_TCP && name == TCP_INFO && (s->listens || s->connected))
    *(u8 *)out = s->listens ? TCP_LISTEN : net->client.stage >= CLIENT_HUNG_UP ? TCP_CLOSE_WAIT : TCP_ESTABLISHED;
  return result;
}

static long try_counting(const struct wait *w) {
  const long *arguments = w->argument;
  return CALL(ioctl, arguments[0], FIONREAD, arguments[1]);
}

// A Unix socket passes most questions about interfaces on, but not these.
static bool asks_for_internet_address(u32 request) {
  return request == SIOCGIFADDR || request == SIOCGIFNETMASK || request == SIOCGIFBRDADDR ||
         request == SIOCGIFDSTADDR || request == SIOCGARP;
}

static int network_ioctl(int fd, u32 request, void *argument) {
  bool asks_for_time = request == STAMP_IN_MICROSECONDS || request == STAMP_IN_NANOSECONDS;
  const struct fake_socket *s =
      request == FIONREAD || asks_for_time || asks_for_internet_address(request) ? fake_socket_at(fd) : 0;
  if (s && request == FIONREAD)
    return (int)wait_with_client(&(struct wait){try_counting, (long[]){fd, (long)argument}, set_of(s)});
  if (s && asks_for_time)
    return (int)(request == STAMP_IN_MICROSECONDS ? CALL(gettimeofday, argument)
                                                  : CALL(clock_gettime, CLOCK_REALTIME, argument));
  long twin = s ? open_twin(s) : -1;
  return twin < 0 ? (int)CALL(ioctl, fd, request, argument) : close_twin(twin, SYS(ioctl, twin, request, argument));
}

const struct redirect option_redirects[] = {REDIRECT(setsockopt), REDIRECT(getsockopt), REDIRECT(ioctl), {0}};
