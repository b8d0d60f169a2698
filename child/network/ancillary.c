// The control data that comes with a message, in the kernel's order, as for a packet that has crossed the loopback.
#include "child/network/network.h"

#include <linux/net_tstamp.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>

#define LOOPBACK_INTERFACE 1
#define DEFAULT_HOPS 64

struct control_data {
  const struct fake_socket *socket;
  struct msghdr *message;
  uptr used;
};

// What does not fit is cut off, and the message says so.
static void put_control(struct control_data *c, int level, int type, const void *data, uptr size) {
  uptr room = c->message->msg_control ? c->message->msg_controllen - c->used : 0;
  if (room < CMSG_LEN(size))
    c->message->msg_flags |= MSG_CTRUNC;
  if (room < CMSG_LEN(0))
    return;
  u8 *at = (u8 *)c->message->msg_control + c->used;
  struct cmsghdr header = {smaller(CMSG_LEN(size), room), level, type};
  copy_bytes(at, &header, sizeof header);
  copy_bytes(at + CMSG_LEN(0), data, header.cmsg_len - CMSG_LEN(0));
  c->used += smaller(CMSG_SPACE(size), room);
}

#define PUT_IF_ASKED(c, level, option, type, value)                                                                    \
  if (option_value((c)->socket, level, option))                                                                        \
  put_control(c, level, type, &(value), sizeof(value))

static void put_times(struct control_data *c) {
  const int in_software = SOF_TIMESTAMPING_RX_SOFTWARE | SOF_TIMESTAMPING_SOFTWARE;
  const struct fake_socket *s = c->socket;
  bool stamps = is_internet(s) && (option_value(s, SOL_SOCKET, SO_TIMESTAMPING) & in_software) == in_software;
  if (!stamps && !option_value(s, SOL_SOCKET, SO_TIMESTAMP) && !option_value(s, SOL_SOCKET, SO_TIMESTAMPNS))
    return;
  struct timespec times[3] = {0};
  SYS(clock_gettime, CLOCK_REALTIME, times);
  struct timeval coarse = {times->tv_sec, times->tv_nsec / 1000};
  PUT_IF_ASKED(c, SOL_SOCKET, SO_TIMESTAMP, SCM_TIMESTAMP, coarse);
  PUT_IF_ASKED(c, SOL_SOCKET, SO_TIMESTAMPNS, SCM_TIMESTAMPNS, *times);
  if (stamps)
    put_control(c, SOL_SOCKET, SCM_TIMESTAMPING, times, sizeof times);
}

static void put_ipv4_header(struct control_data *c) {
  struct sockaddr_in to = address_reached(c->socket).v4;
  struct in_pktinfo arrival = {LOOPBACK_INTERFACE, to.sin_addr, to.sin_addr};
  PUT_IF_ASKED(c, IPPROTO_IP, IP_PKTINFO, IP_PKTINFO, arrival);
  PUT_IF_ASKED(c, IPPROTO_IP, IP_RECVTTL, IP_TTL, (int){DEFAULT_HOPS});
  PUT_IF_ASKED(c, IPPROTO_IP, IP_RECVTOS, IP_TOS, (u8){0});
  PUT_IF_ASKED(c, IPPROTO_IP, IP_RECVORIGDSTADDR, IP_ORIGDSTADDR, to);
}

static void put_ipv6_header(struct control_data *c) {
  struct sockaddr_in6 to = address_reached(c->socket).v6;
  struct in6_pktinfo arrival = {to.sin6_addr, LOOPBACK_INTERFACE};
  PUT_IF_ASKED(c, IPPROTO_IPV6, IPV6_RECVPKTINFO, IPV6_PKTINFO, arrival);
  PUT_IF_ASKED(c, IPPROTO_IPV6, IPV6_RECVHOPLIMIT, IPV6_HOPLIMIT, (int){DEFAULT_HOPS});
  PUT_IF_ASKED(c, IPPROTO_IPV6, IPV6_RECVTCLASS, IPV6_TCLASS, (int){0});
  PUT_IF_ASKED(c, IPPROTO_IPV6, IPV6_2292PKTINFO, IPV6_2292PKTINFO, arrival);
  PUT_IF_ASKED(c, IPPROTO_IPV6, IPV6_2292HOPLIMIT, IPV6_2292HOPLIMIT, (int){DEFAULT_HOPS});
  PUT_IF_ASKED(c, IPPROTO_IPV6, IPV6_RECVORIGDSTADDR, IPV6_ORIGDSTADDR, to);
}

void tell_ancillary(const struct fake_socket *s, int fd, struct msghdr *message) {
  struct control_data c = {s, message};
  if (is_internet(s) || s->type != SOCK_STREAM)
    put_times(&c);
  if (s->family == AF_INET && s->type == SOCK_DGRAM)
    put_ipv4_header(&c);
  if (s->family == AF_INET6 && s->type == SOCK_DGRAM)
    put_ipv6_header(&c);
  struct ucred sender = {0};
  if (s->family == AF_UNIX && option_value(s, SOL_SOCKET, SO_PASSCRED) &&
      SYS(getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &sender, &(socklen_t){sizeof sender}) == 0)
    put_control(&c, SOL_SOCKET, SCM_CREDENTIALS, &sender, sizeof sender);
  int unread = 0;
  if (option_value(s, IPPROTO_TCP, TCP_INQ) && SYS(ioctl, fd, FIONREAD, &unread) == 0)
    put_control(&c, IPPROTO_TCP, TCP_CM_INQ, &unread, sizeof unread);
  message->msg_controllen = c.used;
}
