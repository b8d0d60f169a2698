// shapes TRANSPORT WAIT READ MODEL HABIT PLACE PLAIN: a server of the shape that the first five words choose. It reads
// records of eight bytes, and answers each with what it has learnt about it. One that begins with '!' overflows a block.
// PLACE is a port on the loopback, or a Unix socket's abstract name. PLAIN is this program as an ordinary build.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TRANSPORT = 1, WAIT, READ, MODEL, HABIT, PLACE, PLAIN, HANDLER };
enum { RECORD = 8 };
#define IS(axis, name) (strcmp(words[axis], name) == 0)
#define HAS(axis, part) (strstr(words[axis], part) != NULL)
#define MUST(holds) ((holds) ? (void)0 : (perror(#holds), _exit(100)))
#define SAY(talk, ...) ((talk)->said += sprintf((talk)->reply + (talk)->said, __VA_ARGS__))

long __read_chk(int fd, void *to, size_t size, size_t room);

static char *words[HANDLER + 2];
static int family, type;
static struct sockaddr_storage own;
static socklen_t own_size;

struct talk {
  int fd, inner, outer, said, has_session;
  char record[RECORD], reply[1024];
  struct sockaddr_storage peer;
  socklen_t peer_size;
};

static void set(int fd, int level, int name, int value) { MUST(!setsockopt(fd, level, name, &value, sizeof value)); }

static int bound(int port) {
  struct sockaddr_storage address = own;
  int fd = socket(family, type, 0);
  if (family != AF_UNIX)
    ((struct sockaddr_in *)&address)->sin_port = port;
  if (IS(TRANSPORT, "udp-same-port"))
    set(fd, SOL_SOCKET, SO_REUSEADDR, 1);
  if (IS(HABIT, "options") || HAS(HABIT, "control")) {
    set(fd, SOL_SOCKET, SO_RCVBUF, 40000);
    if (family == AF_UNIX)
      set(fd, SOL_SOCKET, SO_PASSCRED, 1);
    else if (type == SOCK_STREAM)
      set(fd, IPPROTO_TCP, TCP_NODELAY, 1), set(fd, IPPROTO_TCP, TCP_KEEPIDLE, 77);
    if (type == SOCK_DGRAM)
      set(fd, SOL_SOCKET, SO_TIMESTAMP, 1), set(fd, SOL_SOCKET, family == AF_INET6 ? SO_TIMESTAMPNS : SO_TIMESTAMP, 1);
    const int v4[] = {IP_RECVORIGDSTADDR, IP_RECVTOS, IP_RECVTTL, IP_PKTINFO};
    const int v6[] = {IPV6_RECVORIGDSTADDR, IPV6_RECVTCLASS, IPV6_RECVHOPLIMIT, IPV6_RECVPKTINFO};
    for (int i = 0; i < 4 && type == SOCK_DGRAM && family != AF_UNIX; i++)
      set(fd, family == AF_INET ? IPPROTO_IP : IPPROTO_IPV6, family == AF_INET ? v4[i] : v6[i], 1);
  }
  MUST(!bind(fd, (void *)&address, own_size));
  return fd;
}

static void say_options(struct talk *t) {
  const int asked[][2] = {{SOL_SOCKET, SO_RCVBUF},     {SOL_SOCKET, SO_TYPE},      {SOL_SOCKET, SO_PROTOCOL},
                          {SOL_SOCKET, SO_ERROR},      {SOL_SOCKET, SO_ACCEPTCONN}, {IPPROTO_TCP, TCP_NODELAY},
                          {IPPROTO_TCP, TCP_KEEPIDLE}, {IPPROTO_IP, IP_TTL},        {SOL_SOCKET, 9999}};
  for (size_t i = 0; i < sizeof asked / sizeof *asked; i++) {
    int value = 0;
    SAY(t, " %d", getsockopt(t->fd, asked[i][0], asked[i][1], &value, &(socklen_t){sizeof value}) ? -errno : value);
  }
  SAY(t, " set:%d", setsockopt(t->fd, IPPROTO_IP, IP_TTL, &(int){999}, sizeof(int)) ? errno : 0);
  struct ucred user = {0};
  if (family == AF_UNIX && type == SOCK_STREAM)
    SAY(t, " peer:%d", !getsockopt(t->fd, SOL_SOCKET, SO_PEERCRED, &user, &(socklen_t){sizeof user}) && user.pid);
  struct ifreq loopback = {.ifr_name = "lo"};
  SAY(t, " lo:%d", ioctl(t->fd, SIOCGIFADDR, &loopback) ? -errno : loopback.ifr_addr.sa_data[2]);
  struct sockaddr_in6 peer = {0};
  socklen_t size = sizeof peer;
  int failed = family != AF_UNIX && getpeername(t->fd, (void *)&peer, &size);
  SAY(t, " name:%d,%d,%d", failed ? errno : 0, peer.sin6_family, size);
}

// Times, pids and ports differ from run to run.
static void say_control(struct talk *t, struct msghdr *m) {
  SAY(t, " flags:%x", m->msg_flags);
  for (struct cmsghdr *c = CMSG_FIRSTHDR(m); c; c = CMSG_NXTHDR(m, c)) {
    SAY(t, " %d/%d/%zu:", c->cmsg_level, c->cmsg_type, c->cmsg_len);
    size_t past_port = c->cmsg_type == IP_ORIGDSTADDR || c->cmsg_type == IPV6_ORIGDSTADDR ? 4 : 0;
    for (size_t i = past_port; c->cmsg_level != SOL_SOCKET && i < c->cmsg_len - CMSG_LEN(0); i++)
      SAY(t, "%x", CMSG_DATA(c)[i]);
  }
}

static int is_readable(struct talk *t, int wanted) {
  int writes = HAS(WAIT, "-out"), fd = HAS(WAIT, "nested") ? t->inner : t->fd, count = 0;
  struct pollfd p = {fd, POLLIN | (writes ? POLLOUT : 0)};
  struct epoll_event event = {0};
  char bytes[RECORD];
  if (HAS(WAIT, "select")) {
    fd_set in, out;
    FD_ZERO(&in);
    FD_SET(fd, &in);
    out = in;
    return select(fd + 1, &in, writes ? &out : NULL, NULL, NULL) > 0 && FD_ISSET(fd, &in) &&
           (fd == t->fd || epoll_wait(fd, &event, 1, 0) == 1);
  }
  if (IS(WAIT, "nested-epoll") && epoll_wait(t->outer, &event, 1, -1) != 1)
    return 0;
  if (HAS(WAIT, "epoll"))
    return epoll_wait(t->inner, &event, 1, HAS(WAIT, "nested") ? 0 : -1) == 1 && event.events & EPOLLIN;
  if (HAS(WAIT, "poll"))
    return poll(&p, 1, IS(WAIT, "poll-spin") ? 0 : -1) == 1 && p.revents & POLLIN;
  if (IS(WAIT, "none"))
    return 1;
  count = IS(WAIT, "peek") ? recv(t->fd, bytes, wanted, MSG_PEEK) : (ioctl(t->fd, FIONREAD, &count), count);
  return count >= wanted || (type == SOCK_STREAM && poll(&(struct pollfd){t->fd, POLLRDHUP}, 1, 0) == 1) ||
         (usleep(500), 0);
}

static long take(struct talk *t, char *to, int size) {
  long control[32], got;
  struct iovec parts[] = {{to, 1}, {to + 1, size - 1}};
  struct mmsghdr m = {{&t->peer, sizeof t->peer, parts, 2, control, HAS(HABIT, "cramped") ? 50 : sizeof control}};
  int pipes[2];
  if (IS(READ, "splice") && type == SOCK_STREAM) {
    MUST(!pipe(pipes));
    got = splice(t->fd, NULL, pipes[1], NULL, size, 0);
    got = got > 0 ? read(pipes[0], to, got) : got;
    close(pipes[0]), close(pipes[1]);
    return got;
  }
  // Only recvmsg and its kin tell a datagram's sender.
  if (!HAS(READ, "msg") && (type == SOCK_STREAM || t->peer_size))
    return IS(READ, "read")        ? read(t->fd, to, size)
           : IS(READ, "fortified") ? __read_chk(t->fd, to, size, size)
           : IS(READ, "readv")     ? readv(t->fd, parts, 2)
                                   : recv(t->fd, to, size, 0);
  got = !IS(READ, "recvmmsg")                ? recvmsg(t->fd, &m.msg_hdr, IS(READ, "recvmsg-all") ? MSG_WAITALL : 0)
        : recvmmsg(t->fd, &m, 1, 0, NULL) == 1 ? (long)m.msg_len
                                               : -1;
  t->peer_size = type == SOCK_DGRAM ? m.msg_hdr.msg_namelen : 0;
  if (got > 0 && size == RECORD)
    say_control(t, &m.msg_hdr);
  MUST(!IS(READ, "recvmsg-all") || got <= 0 || got == size);
  return got;
}

static int read_record(struct talk *t) {
  for (long have = 0, got; have < RECORD; have += got) {
    while (!is_readable(t, RECORD - have)) {
    }
    if ((got = take(t, t->record + have, RECORD - have)) <= 0)
      return 0;
  }
  return 1;
}

static void answer(struct talk *t) {
  int unread = 0;
  char *volatile block = malloc(RECORD);
  block[RECORD - (*t->record != '!')] = 0;
  free(block);
  ioctl(t->fd, FIONREAD, &unread);
  SAY(t, " %.8s unread:%d", t->record, unread);
  if (IS(HABIT, "options"))
    say_options(t);
  SAY(t, "\n");
  int size = t->said, is_connected = type == SOCK_STREAM || t->has_session;
  t->said = 0;
  MUST(sendto(t->fd, t->reply, size, 0, is_connected ? NULL : (void *)&t->peer, t->peer_size) == size);
}

static sem_t queued, answered;

// While it sleeps, another thread already waits for the next record.
static void *work(void *t) {
  for (;; sem_post(&answered))
    sem_wait(&queued), usleep(2000), answer(t);
}

static void *talk(void *argument) {
  struct talk *t = argument;
  if (HAS(WAIT, "epoll") || HAS(WAIT, "nested")) {
    t->outer = epoll_create(1), t->inner = epoll_create1(0);
    epoll_ctl(t->outer, EPOLL_CTL_ADD, t->inner, &(struct epoll_event){EPOLLIN});
    epoll_ctl(t->inner, EPOLL_CTL_ADD, t->fd,
              &(struct epoll_event){EPOLLIN | (HAS(WAIT, "-out") ? EPOLLOUT : 0) | (HAS(WAIT, "-edge") ? EPOLLET : 0)});
  }
  if (IS(MODEL, "queue"))
    pthread_create(&(pthread_t){0}, NULL, work, t);
  for (int has_record = t->has_session; has_record || read_record(t); has_record = 0) {
    if (!IS(MODEL, "queue")) {
      answer(t);
      continue;
    }
    sem_post(&queued);
    poll(&(struct pollfd){t->fd, POLLIN}, 1, -1);
    sem_wait(&answered);
  }
  // Work that follows the client's leaving belongs to the input too.
  for (volatile int i = 0; i < 300000; i++) {
  }
  dprintf(t->fd, "bye\n");
  shutdown(t->fd, SHUT_WR);
  MUST(send(t->fd, "late", 4, MSG_NOSIGNAL) < 0 && errno == EPIPE);
  close(t->fd);
  return NULL;
}

static struct talk *next_client(int listener) {
  static struct talk *t;
  while (t && type == SOCK_DGRAM && !HAS(TRANSPORT, "-port"))
    pause();
  t = calloc(1, sizeof *t);
  t->fd = type == SOCK_STREAM ? accept(listener, NULL, NULL) : listener;
  if (HAS(TRANSPORT, "-port")) {
    MUST(take(t, t->record, RECORD) == RECORD);
    t->fd = bound(IS(TRANSPORT, "udp-same-port") ? ((struct sockaddr_in *)&own)->sin_port : 0);
    t->has_session = 1;
    MUST(!connect(t->fd, (void *)&t->peer, t->peer_size));
  }
  return t;
}

static void start_handler(struct talk *t) {
  int pid, pipes[2];
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, t->fd, 0);
  words[HANDLER] = "handler";
  if (IS(MODEL, "spawn-other")) {
    MUST(!posix_spawn(&pid, words[PLAIN], &actions, NULL, words, environ));
  } else if (MUST(!pipe(pipes)), !(pid = fork())) {
    dup2(t->fd, 0), dup2(t->fd, 1);
    execv(IS(MODEL, "exec-self") ? "/proc/self/exe" : words[PLAIN], words);
  } else if (close(pipes[1]), IS(MODEL, "exec-other")) {
    read(pipes[0], &(char){0}, 1);
  }
  close(t->fd);
  waitpid(pid, NULL, 0);
}

static void fork_handler(struct talk *t) {
  int pid = fork();
  if (pid) {
    if (type == SOCK_STREAM)
      close(t->fd);
    if (!IS(MODEL, "fork"))
      waitpid(pid, NULL, 0);
    return;
  }
  if (IS(MODEL, "fork") || !fork())
    usleep(1000), talk(t);
  else if (IS(MODEL, "grandchild"))
    wait(NULL);
  _exit(0);
}

static void *tick(void *unused) {
  while (!usleep(200)) {
  }
  return unused;
}

int main(int argc, char **argv) {
  memcpy(words, argv, argc * sizeof *argv);
  family = HAS(TRANSPORT, "unix") ? AF_UNIX : HAS(TRANSPORT, "6") ? AF_INET6 : AF_INET;
  type = HAS(TRANSPORT, "udp") ? SOCK_DGRAM : SOCK_STREAM;
  if (words[HANDLER])
    return talk(&(struct talk){0}) != NULL;
  struct sockaddr_in v4 = {AF_INET, htons(atoi(words[PLACE])), {htonl(INADDR_LOOPBACK)}};
  struct sockaddr_in6 v6 = {AF_INET6, v4.sin_port, 0, IN6ADDR_LOOPBACK_INIT};
  struct sockaddr_un local = {AF_UNIX};
  strcpy(local.sun_path + 1, words[PLACE] + 1);
  own_size = family == AF_UNIX ? sizeof local.sun_family + strlen(words[PLACE]) : family == AF_INET ? sizeof v4 : sizeof v6;
  memcpy(&own, family == AF_UNIX ? (void *)&local : family == AF_INET ? (void *)&v4 : &v6, own_size);
  int listener = bound(v4.sin_port);
  MUST(!getsockname(listener, (void *)&own, &own_size) && (type == SOCK_DGRAM || !listen(listener, 4)));
  if (getenv("TELL_PORT"))
    dprintf(1, "%d\n", ntohs(((struct sockaddr_in *)&own)->sin_port));
  if (IS(HABIT, "closes-all"))
    closefrom(listener + 1);
  // Each of these may be refused, as it may for any server.
  if (IS(HABIT, "jail") && (!geteuid() || !unshare(CLONE_NEWUSER)) && !chroot("/etc") && !chdir("/"))
    setuid(65534);
  if (IS(MODEL, "prefork") && fork())
    return wait(NULL) < 0;
  if (IS(HABIT, "timer"))
    pthread_create(&(pthread_t){0}, NULL, tick, NULL);
  for (;;) {
    struct talk *t = next_client(listener);
    if (IS(MODEL, "thread"))
      pthread_create(&(pthread_t){0}, NULL, talk, t);
    else if (HAS(MODEL, "-"))
      start_handler(t);
    else if (IS(MODEL, "fork") || IS(MODEL, "grandchild") || IS(MODEL, "orphan"))
      fork_handler(t);
    else
      talk(t);
  }
}
