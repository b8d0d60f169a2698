// Sending, and shutting a socket down. What goes to anyone but the client is dropped.
#include "child/network/network.h"

#include <signal.h>
#include <sys/uio.h>

// An IPv6 packet's length leaves its header out.
#define MAX_IPV6_DATAGRAM (MAX_DATAGRAM + 20)

static long fail_as_broken(int flags) {
  if (!(flags & MSG_NOSIGNAL))
    raise(SIGPIPE);
  return failing(EPIPE);
}

static long send_datagram(struct fake_socket *s, const void *address, const struct iovec *parts, uptr count,
                          uptr size) {
  if (is_internet(s) && !address && !s->connected)
    return failing(EDESTADDRREQ);
  if (is_internet(s) && size > (s->family == AF_INET ? MAX_DATAGRAM : MAX_IPV6_DATAGRAM))
    return failing(EMSGSIZE);
  bind_if_unbound(s);
  if (address && is_internet(s) ? !is_client_address(s, address) : !s->talks_to_client)
    return (long)size;
  if (is_internet(s) && net->client.target && !shares_port_with_target(s))
    net->client.session = set_of(s);
  replies_print(parts, count);
  return (long)size;
}

static long send_parts(struct fake_socket *s, int fd, const void *address, const struct iovec *parts, uptr count,
                       int flags) {
  uptr size = 0;
  for (uptr i = 0; i < count; i++)
    size += parts[i].iov_len;
  if (s->is_shut || (s->type == SOCK_STREAM && !s->connected))
    return fail_as_broken(s->type == SOCK_STREAM ? flags : MSG_NOSIGNAL);
  if (set_of(s) != net->client.connection)
    return note_transfer(send_datagram(s, address, parts, count, size));
  if (replies_print(parts, count))
    return note_transfer((long)size);
  struct msghdr message = {.msg_iov = (struct iovec *)parts, .msg_iovlen = count};
  return note_transfer(CALL_AND_WAIT(sendmsg, fd, &message, flags & (MSG_DONTWAIT | MSG_NOSIGNAL)));
}

static long network_sendmsg(int fd, const struct msghdr *message, int flags) {
  struct fake_socket *s = fake_socket_at(fd);
  return s ? send_parts(s, fd, message->msg_namelen ? message->msg_name : 0, message->msg_iov, message->msg_iovlen,
                        flags)
           : note_transfer(CALL_AND_WAIT(sendmsg, fd, message, flags));
}

static int network_sendmmsg(int fd, struct mmsghdr *messages, u32 count, int flags) {
  if (!fake_socket_at(fd))
    return (int)CALL_AND_WAIT(sendmmsg, fd, messages, count, flags);
  for (u32 i = 0; i < count; i++) {
    long sent = network_sendmsg(fd, &messages[i].msg_hdr, flags);
    if (sent < 0)
      return i ? (int)i : -1;
    messages[i].msg_len = sent;
  }
  return (int)count;
}

static long network_sendto(int fd, void *from, uptr size, int flags, const void *address, socklen_t length) {
  struct fake_socket *s = fake_socket_at(fd);
  return s ? send_parts(s, fd, address, &(struct iovec){from, size}, 1, flags)
           : note_transfer(CALL_AND_WAIT(sendto, fd, from, size, flags, address, length));
}

static long network_send(int fd, void *from, uptr size, int flags) {
  return network_sendto(fd, from, size, flags, 0, 0);
}

static long network_writev(int fd, const struct iovec *parts, int count) {
  struct fake_socket *s = count >= 0 ? fake_socket_at(fd) : 0;
  return s ? send_parts(s, fd, 0, parts, count, 0) : note_transfer(CALL_AND_WAIT(writev, fd, parts, count));
}

static long network_write(int fd, void *from, uptr size) {
  struct fake_socket *s = fake_socket_at(fd);
  return s ? send_parts(s, fd, 0, &(struct iovec){from, size}, 1, 0)
           : note_transfer(CALL_AND_WAIT(write, fd, from, size));
}

static long network_sendfile(int fd, int file, long *offset, uptr size) {
  struct fake_socket *s = fake_socket_at(fd);
  if (!s)
    return note_transfer(CALL(sendfile, fd, file, offset, size));
  u8 bytes[KIB(8)];
  long sent = 0, got = 0;
  for (; (uptr)sent < size; sent += got) {
    uptr room = smaller(sizeof bytes, size - sent);
    got = offset ? CALL(pread64, file, bytes, room, OFFSET_ARGUMENTS(*offset + sent)) : CALL(read, file, bytes, room);
    if (got <= 0 || (got = send_parts(s, fd, 0, &(struct iovec){bytes, got}, 1, 0)) <= 0)
      break;
  }
  if (offset)
    *offset += sent;
  return sent ? sent : got;
}

static int network_shutdown(int fd, int how) {
  struct fake_socket *s = fake_socket_at(fd);
  if (s && !s->connected && !s->listens)
    return failing(ENOTCONN);
  int result = (int)CALL(shutdown, fd, how);
  if (s && result == 0 && how != SHUT_RD)
    s->is_shut = true;
  return result;
}

const struct redirect send_redirects[] = {
    REDIRECT(sendmsg),  REDIRECT(sendmmsg), REDIRECT(sendto),
    REDIRECT(send),     REDIRECT(writev),   REDIRECT(write),
    REDIRECT(sendfile), REDIRECT(shutdown), {0},
};
