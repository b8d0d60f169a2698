// Accepting and receiving.
#include "child/network/network.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/uio.h>

struct receiving {
  int fd, flags;
  struct msghdr *message;
  // A peek waits until so many bytes have come, or no more will.
  uptr least;
};

static long try_receiving(const struct wait *w) {
  const struct receiving *r = w->argument;
  bool may_grow = net->client.stage < CLIENT_HUNG_UP;
  long size = CALL(recvmsg, r->fd, r->message, r->flags | MSG_DONTWAIT);
  return size > 0 && (uptr)size < r->least && may_grow ? failing(EAGAIN) : size;
}

static long try_finding_data(const struct wait *w) {
  struct pollfd *p = w->argument;
  return CALL(ppoll, p, 1, &(struct timespec){0}) > 0 ? 0 : failing(EAGAIN);
}

static bool would_wait(int fd, int flags) { return !(flags & MSG_DONTWAIT) && !(SYS(fcntl, fd, F_GETFL) & O_NONBLOCK); }

// A monitor waits for what its subprocess will tell it, while that may be waiting for the client.
static void serve_until_readable(int fd, int flags) {
  int error = errno;
  if (serves_subprocesses() && fd >= 0 && would_wait(fd, flags))
    block_with_client(&(struct wait){try_finding_data, &(struct pollfd){fd, POLLIN}, .blocks = true});
  errno = error;
}

static long receive_bytes(const struct fake_socket *s, struct receiving r, bool blocks) {
  long size = wait_with_client(&(struct wait){try_receiving, &r, set_of(s), blocks});
  if (would_block(size) && blocks)
    size = CALL_AND_WAIT(recvmsg, r.fd, r.message, r.flags);
  if (size >= (s->type != SOCK_DGRAM) && !(r.flags & MSG_PEEK))
    note_consumed();
  return size;
}

static int network_accept4(int fd, void *address, socklen_t *room, int flags) {
  struct fake_socket *s = fake_socket_at(fd), *made;
  if (!s)
    return (int)CALL_AND_WAIT(accept4, fd, address, room, flags);
  if (!s->listens)
    return failing(s->type == SOCK_DGRAM ? EOPNOTSUPP : EINVAL);
  struct msghdr knock = {.msg_iov = &(struct iovec){&(u8){0}, 1}, .msg_iovlen = 1};
  long knocks = receive_bytes(s, (struct receiving){fd, 0, &knock}, would_wait(fd, 0));
  if (knocks <= 0)
    return knocks ? -1 : failing(EINVAL);
  int connection = fake_socket_open(s->family, s->type | flags, s->protocol, &made);
  if (connection >= 0) {
    made->address = s->address;
    options_inherit(made, s);
    made->connected = made->talks_to_client = true;
    net->client.connection = set_of(made);
    net->client.was_served = true;
    tell_client_address(s, address, room);
  }
  return connection;
}

static int network_accept(int fd, void *address, socklen_t *room) { return network_accept4(fd, address, room, 0); }

// How many bytes a blocking read of a stream waits for.
static uptr least_to_receive(const struct fake_socket *s, const struct msghdr *message, int flags) {
  uptr room = 0;
  for (uptr i = 0; i < message->msg_iovlen; i++)
    room += message->msg_iov[i].iov_len;
  return flags & MSG_WAITALL ? room : smaller(room, option_value(s, SOL_SOCKET, SO_RCVLOWAT));
}

static long receive_rest(const struct fake_socket *s, int fd, const struct iovec *part, uptr size, uptr least) {
  for (uptr before_part = 0; size < least;) {
    while (size - before_part >= part->iov_len)
      before_part += part++->iov_len;
    struct iovec rest = {(u8 *)part->iov_base + (size - before_part), part->iov_len - (size - before_part)};
    long more = receive_bytes(s, (struct receiving){fd, 0, &(struct msghdr){.msg_iov = &rest, .msg_iovlen = 1}}, true);
    if (more <= 0)
      break;
    size += more;
  }
  return (long)size;
}

static long receive(const struct fake_socket *s, int fd, struct msghdr *message, int flags) {
  bool is_stream = s->type == SOCK_STREAM;
  if (is_stream && (!s->connected || (flags & MSG_OOB)))
    return failing(s->connected ? EINVAL : ENOTCONN);
  if (flags & (MSG_ERRQUEUE | MSG_OOB))
    return failing(EAGAIN);
  bool blocks = would_wait(fd, flags);
  uptr least = is_stream && blocks ? least_to_receive(s, message, flags) : 0;
  struct msghdr bare = {.msg_iov = message->msg_iov, .msg_iovlen = message->msg_iovlen};
  long size =
      receive_bytes(s, (struct receiving){fd, flags & ~MSG_WAITALL, &bare, flags & MSG_PEEK ? least : 0}, blocks);
  if (size < 0)
    return size;
  if (size && !(flags & MSG_PEEK))
    size = receive_rest(s, fd, message->msg_iov, size, least);
  if (set_of(s) == net->client.target)
    net->client.was_served = true;
  message->msg_flags = bare.msg_flags;
  if (size || s->type == SOCK_DGRAM)
    tell_ancillary(s, fd, message);
  else
    message->msg_controllen = 0;
  if (is_stream)
    message->msg_namelen = 0;
  else
    tell_client_address(s, message->msg_name, &message->msg_namelen);
  return size;
}

static long network_recvmsg(int fd, struct msghdr *message, int flags) {
  const struct fake_socket *s = fake_socket_at(fd);
  if (s)
    return receive(s, fd, message, flags);
  serve_until_readable(fd, flags);
  return note_transfer(CALL_AND_WAIT(recvmsg, fd, message, flags));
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
  if (!s) {
    serve_until_readable(fd, flags);
    return note_transfer(CALL_AND_WAIT(recvfrom, fd, to, size, flags, address, room));
  }
  struct msghdr message = {address, address && room ? *room : 0, &(struct iovec){to, size}, 1};
  long result = receive(s, fd, &message, flags);
  if (result >= 0 && address && room)
    *room = message.msg_namelen;
  return result;
}

static long network_recv(int fd, void *to, uptr size, int flags) { return network_recvfrom(fd, to, size, flags, 0, 0); }

static long network_readv(int fd, struct iovec *parts, int count) {
  const struct fake_socket *s = count > 0 ? fake_socket_at(fd) : 0;
  return s ? receive(s, fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = count}, 0)
           : note_transfer(CALL_AND_WAIT(readv, fd, parts, count));
}

static long network_read(int fd, void *to, uptr size) {
  const struct fake_socket *s = size ? fake_socket_at(fd) : 0;
  if (s)
    return receive(s, fd, &(struct msghdr){.msg_iov = &(struct iovec){to, size}, .msg_iovlen = 1}, 0);
  if (size)
    serve_until_readable(fd, 0);
  return note_transfer(CALL_AND_WAIT(read, fd, to, size));
}

// Up to glibc 2.35, this makes the system call itself.
static long network___read_chk(int fd, void *to, uptr size, uptr room) {
  if (size > room)
    __chk_fail();
  return network_read(fd, to, size);
}

static long network_splice(int from, void *from_offset, int to, void *to_offset, uptr size, u32 flags) {
  const struct fake_socket *s = fake_socket_at(from);
  if (s)
    wait_with_client(&(struct wait){try_finding_data, &(struct pollfd){from, POLLIN}, set_of(s),
                                    would_wait(from, flags & SPLICE_F_NONBLOCK ? MSG_DONTWAIT : 0)});
  long moved = note_transfer(CALL_AND_WAIT(splice, from, from_offset, to, to_offset, size, flags));
  if (moved > 0 && s)
    note_consumed();
  else if (moved > 0)
    replies_collect();
  return moved;
}

const struct redirect receive_redirects[] = {
    REDIRECT(accept),
    REDIRECT(accept4),
    REDIRECT(recvmsg),
    REDIRECT(recvmmsg),
    REDIRECT(recvfrom),
    REDIRECT(recv),
    REDIRECT(readv),
    REDIRECT(read),
    REDIRECT(splice),
    REDIRECT(__read_chk),
    {0},
};
