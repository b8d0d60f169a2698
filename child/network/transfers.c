// Accepting, receiving and sending.
#include "child/network/network.h"

#include <fcntl.h>
#include <sys/uio.h>

struct receiving {
  int fd, flags;
  struct msghdr *message;
};

static long try_receiving(const struct wait *w) {
  const struct receiving *r = w->argument;
  return CALL(recvmsg, r->fd, r->message, r->flags | MSG_DONTWAIT);
}

static long receive_bytes(const struct fake_socket *s, int fd, struct msghdr *message, int flags) {
  bool blocks = !(flags & MSG_DONTWAIT) && !(SYS(fcntl, fd, F_GETFL) & O_NONBLOCK);
  long result =
      wait_with_client(&(struct wait){try_receiving, &(struct receiving){fd, flags, message}, interest_in(s), blocks});
  return result < 0 && errno == EAGAIN && blocks ? CALL_AND_WAIT(recvmsg, fd, message, flags) : result;
}

static int network_accept4(int fd, void *address, socklen_t *room, int flags) {
  struct fake_socket *s = fake_socket_at(fd), *made;
  if (!s)
    return (int)CALL_AND_WAIT(accept4, fd, address, room, flags);
  if (!s->listens)
    return failing(EINVAL);
  struct msghdr knock = {.msg_iov = &(struct iovec){&(u8){0}, 1}, .msg_iovlen = 1};
  long knocks = receive_bytes(s, fd, &knock, 0);
  if (knocks <= 0)
    return knocks ? -1 : failing(EINVAL);
  int connection = fake_socket_open(s->family, s->type | flags, &made);
  if (connection >= 0) {
    made->address = s->address;
    made->talks_to_client = client.was_served = true;
    client.connection = made;
    tell_client_address(s, address, room);
  }
  return connection;
}

static int network_accept(int fd, void *address, socklen_t *room) { return network_accept4(fd, address, room, 0); }

// It has come in by the first interface, which is the loopback.
static uptr tell_destination(const struct fake_socket *s, struct cmsghdr *out, uptr room) {
  struct in_addr loopback = {__builtin_bswap32(INADDR_LOOPBACK)};
  struct in_pktinfo v4 = {1, loopback, loopback};
  struct in6_pktinfo v6 = {IN6ADDR_LOOPBACK_INIT, 1};
  bool is_v4 = s->family == AF_INET;
  uptr size = is_v4 ? sizeof v4 : sizeof v6;
  if (!s->tells_destination || !out || room < CMSG_LEN(size))
    return 0;
  *out = (struct cmsghdr){CMSG_LEN(size), is_v4 ? IPPROTO_IP : IPPROTO_IPV6, is_v4 ? IP_PKTINFO : IPV6_PKTINFO};
  copy_bytes(out + 1, is_v4 ? (void *)&v4 : &v6, size);
  return smaller(CMSG_SPACE(size), room);
}

static long receive(const struct fake_socket *s, int fd, struct msghdr *message, int flags) {
  if (flags & (MSG_ERRQUEUE | MSG_OOB))
    return failing(EAGAIN);
  struct msghdr bare = {.msg_iov = message->msg_iov, .msg_iovlen = message->msg_iovlen};
  long size = receive_bytes(s, fd, &bare, flags & ~MSG_WAITALL), more = size;
  if (size < 0)
    return size;
  const struct iovec *first = message->msg_iov;
  if (s->type == SOCK_STREAM && (flags & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL && message->msg_iovlen == 1) {
    while (more > 0 && (uptr)size < first->iov_len) {
      bare.msg_iov = &(struct iovec){(u8 *)first->iov_base + size, first->iov_len - size};
      more = receive_bytes(s, fd, &bare, flags & ~MSG_WAITALL);
      size += more > 0 ? more : 0;
    }
  }
  client.was_served |= s == client.target;
  message->msg_flags = bare.msg_flags;
  message->msg_controllen = tell_destination(s, message->msg_control, message->msg_controllen);
  if (s->type == SOCK_STREAM)
    message->msg_namelen = 0;
  else
    tell_client_address(s, message->msg_name, &message->msg_namelen);
  return size;
}

static long network_recvmsg(int fd, struct msghdr *message, int flags) {
  const struct fake_socket *s = fake_socket_at(fd);
  return s ? receive(s, fd, message, flags) : CALL_AND_WAIT(recvmsg, fd, message, flags);
}

// There is only ever one datagram waiting.
static int network_recvmmsg(int fd, struct mmsghdr *messages, u32 count, int flags, void *timeout) {
  const struct fake_socket *s = fake_socket_at(fd);
  if (!s || !count)
    return (int)CALL_AND_WAIT(recvmmsg, fd, messages, count, flags, timeout);
  long size = receive(s, fd, &messages->msg_hdr, flags & ~MSG_WAITFORONE);
  if (size >= 0)
    messages->msg_len = size;
  return size < 0 ? -1 : 1;
}

static long network_recvfrom(int fd, void *to, uptr size, int flags, void *address, socklen_t *room) {
  const struct fake_socket *s = fake_socket_at(fd);
  if (!s)
    return CALL_AND_WAIT(recvfrom, fd, to, size, flags, address, room);
  struct msghdr message = {address, address && room ? *room : 0, &(struct iovec){to, size}, 1};
  long result = receive(s, fd, &message, flags);
  if (result >= 0 && address && room)
    *room = message.msg_namelen;
  return result;
}

static long network_recv(int fd, void *to, uptr size, int flags) { return network_recvfrom(fd, to, size, flags, 0, 0); }

static long network_readv(int fd, struct iovec *parts, int count) {
  const struct fake_socket *s = fake_socket_at(fd);
  return s ? receive(s, fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = count}, 0)
           : CALL_AND_WAIT(readv, fd, parts, count);
}

static long network_read(int fd, void *to, uptr size) {
  const struct fake_socket *s = size ? fake_socket_at(fd) : 0;
  return s ? receive(s, fd, &(struct msghdr){.msg_iov = &(struct iovec){to, size}, .msg_iovlen = 1}, 0)
           : CALL_AND_WAIT(read, fd, to, size);
}

// What goes to anyone but the client is dropped.
static long send_parts(const struct fake_socket *s, const void *address, const struct iovec *parts, uptr count) {
  long size = 0;
  for (const struct iovec *part = parts; part < parts + count; size += (long)part++->iov_len)
    if (address && s->type == SOCK_DGRAM && s->family != AF_UNIX ? is_client_address(s, address) : s->talks_to_client)
      client_print_reply(part->iov_base, part->iov_len);
  return size;
}

static long network_sendmsg(int fd, const struct msghdr *message, int flags) {
  const struct fake_socket *s = fake_socket_at(fd);
  return s ? send_parts(s, message->msg_name, message->msg_iov, message->msg_iovlen)
           : CALL_AND_WAIT(sendmsg, fd, message, flags);
}

static int network_sendmmsg(int fd, struct mmsghdr *messages, u32 count, int flags) {
  if (!fake_socket_at(fd))
    return (int)CALL_AND_WAIT(sendmmsg, fd, messages, count, flags);
  for (struct mmsghdr *m = messages; m < messages + count; m++)
    m->msg_len = network_sendmsg(fd, &m->msg_hdr, flags);
  return (int)count;
}

static long network_sendto(int fd, void *from, uptr size, int flags, const void *address, socklen_t length) {
  const struct fake_socket *s = fake_socket_at(fd);
  return s ? send_parts(s, address, &(struct iovec){from, size}, 1)
           : CALL_AND_WAIT(sendto, fd, from, size, flags, address, length);
}

static long network_send(int fd, void *from, uptr size, int flags) {
  return network_sendto(fd, from, size, flags, 0, 0);
}

static long network_writev(int fd, const struct iovec *parts, int count) {
  const struct fake_socket *s = fake_socket_at(fd);
  return s ? send_parts(s, 0, parts, count) : CALL_AND_WAIT(writev, fd, parts, count);
}

static long network_write(int fd, void *from, uptr size) {
  const struct fake_socket *s = fake_socket_at(fd);
  return s ? send_parts(s, 0, &(struct iovec){from, size}, 1) : CALL_AND_WAIT(write, fd, from, size);
}

static long network_sendfile(int fd, int file, long *offset, uptr size) {
  const struct fake_socket *s = fake_socket_at(fd);
  if (!s)
    return CALL(sendfile, fd, file, offset, size);
  u8 bytes[KIB(8)];
  long sent = 0, got = 0;
  for (; (uptr)sent < size; sent += got) {
    uptr room = smaller(sizeof bytes, size - sent);
    if ((got = offset ? CALL(pread64, file, bytes, room, OFFSET_ARGUMENTS(*offset + sent))
                      : CALL(read, file, bytes, room)) <= 0)
      break;
    send_parts(s, 0, &(struct iovec){bytes, got}, 1);
  }
  if (offset)
    *offset += sent;
  return sent ? sent : got;
}

const struct redirect transfer_redirects[] = {
    REDIRECT(accept),   REDIRECT(accept4),  REDIRECT(recvmsg),  REDIRECT(recvmmsg),
    REDIRECT(recvfrom), REDIRECT(recv),     REDIRECT(readv),    REDIRECT(read),
    REDIRECT(sendmsg),  REDIRECT(sendmmsg), REDIRECT(sendto),   REDIRECT(send),
    REDIRECT(writev),   REDIRECT(write),    REDIRECT(sendfile), {0},
};
