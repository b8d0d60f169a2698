// The peer's way to fuzz a server: a preloaded library that turns its first internet socket into stdin.
// No port is opened. The process ends when it has had the input and waits for more, or closes the connection.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdbool.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#define NEXT(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))
#define MAX_DESCRIPTORS 1024

static bool is_fake[MAX_DESCRIPTORS], has_input;
static int target = -1, connection = -1;

static bool faked(int fd) { return fd >= 0 && fd < MAX_DESCRIPTORS && is_fake[fd]; }

static int pair_with(int type, const char *bytes, long size) {
  int pair[2];
  if (socketpair(AF_UNIX, type, 0, pair) < 0 || pair[0] >= MAX_DESCRIPTORS)
    _exit(1);
  if (bytes)
    send(pair[1], bytes, size, MSG_DONTWAIT);
  if (bytes && has_input)
    shutdown(pair[1], SHUT_WR);
  is_fake[pair[0]] = true;
  return pair[0];
}

static int pair_with_input(int type) {
  static char bytes[65507];
  has_input = (type & ~(SOCK_NONBLOCK | SOCK_CLOEXEC)) == SOCK_STREAM;
  return pair_with(type, bytes, read(0, bytes, sizeof bytes));
}

static void tell_address(void *out, socklen_t *room) {
  struct sockaddr_in client = {AF_INET, htons(49152), {htonl(INADDR_LOOPBACK)}, {0}};
  if (out) {
    memcpy(out, &client, *room < sizeof client ? *room : sizeof client);
    *room = sizeof client;
  }
}

int socket(int family, int type, int protocol) {
  if (family != AF_INET && family != AF_INET6)
    return NEXT(socket)(family, type, protocol);
  return pair_with(type, NULL, 0);
}

int bind(int fd, __CONST_SOCKADDR_ARG address, socklen_t size) {
  if (!faked(fd))
    return NEXT(bind)(fd, address, size);
  int type;
  if (target < 0 && getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) == 0)
    target = dup2(type == SOCK_DGRAM ? pair_with_input(type) : pair_with(type | SOCK_NONBLOCK, "", 1), fd);
  return 0;
}

int listen(int fd, int backlog) { return faked(fd) ? 0 : NEXT(listen)(fd, backlog); }

int setsockopt(int fd, int level, int name, const void *value, socklen_t size) {
  return faked(fd) ? 0 : NEXT(setsockopt)(fd, level, name, value, size);
}

int accept4(int fd, __SOCKADDR_ARG address, socklen_t *room, int flags) {
  if (read(fd, &(char){0}, 1) < 0)
    return -1;
  tell_address(address.__sockaddr__, room);
  return connection = pair_with_input(SOCK_STREAM | flags);
}

int accept(int fd, __SOCKADDR_ARG address, socklen_t *room) { return accept4(fd, address, room, 0); }

ssize_t recvmsg(int fd, struct msghdr *message, int flags) {
  if (fd != target)
    return NEXT(recvmsg)(fd, message, flags);
  has_input = true;
  tell_address(message->msg_name, &message->msg_namelen);
  struct cmsghdr *control = CMSG_FIRSTHDR(message);
  if (control) {
    struct in_pktinfo info = {1, {htonl(INADDR_LOOPBACK)}, {htonl(INADDR_LOOPBACK)}};
    *control = (struct cmsghdr){CMSG_LEN(sizeof info), IPPROTO_IP, IP_PKTINFO};
    memcpy(CMSG_DATA(control), &info, sizeof info);
    message->msg_controllen = CMSG_SPACE(sizeof info);
  }
  message->msg_flags = 0;
  return readv(fd, message->msg_iov, (int)message->msg_iovlen);
}

ssize_t sendmsg(int fd, const struct msghdr *message, int flags) {
  return fd == target ? writev(fd, message->msg_iov, (int)message->msg_iovlen) : NEXT(sendmsg)(fd, message, flags);
}

int close(int fd) {
  if (fd == connection)
    _exit(0);
  if (faked(fd))
    is_fake[fd] = false;
  return NEXT(close)(fd);
}

static int unless_idle(int ready) {
  if (!ready && has_input)
    _exit(0);
  return ready;
}

int poll(struct pollfd *all, nfds_t count, int ms) { return unless_idle(NEXT(poll)(all, count, has_input ? 0 : ms)); }

int epoll_wait(int set, struct epoll_event *events, int room, int ms) {
  return unless_idle(NEXT(epoll_wait)(set, events, room, has_input ? 0 : ms));
}
