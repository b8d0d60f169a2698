// server STYLE ADDRESS: answers each message with its length and first byte. One that begins with '!' overflows a
// block, and after one that begins with '?' the clean-up frees twice. A '#' asks for a number that was drawn at the end of the start-up.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

static const char *style;
static char *volatile state;
static int doomed;
static unsigned dice;

#define IS(name) (strcmp(style, name) == 0)

static int reply_to(const char *message, long size, char *reply) {
  if (size && *message == '!')
    state[8] = 1;
  doomed |= size && *message == '?';
  if (size && *message == '#')
    return sprintf(reply, "%u;", dice);
  return sprintf(reply, "%ld%.1s;", size, size ? message : "");
}

static void await(int fd) {
  fd_set set;
  FD_ZERO(&set);
  FD_SET(fd, &set);
  static int events;
  if (IS("select")) // the kernel reads no further than its table of descriptors reaches
    select(1 << 30, &set, NULL, NULL, &(struct timeval){100});
  if (IS("poll"))
    poll(&(struct pollfd){fd, POLLIN}, 1, -1);
  if (IS("epoll")) {
    events = events ?: epoll_create1(0);
    epoll_ctl(events, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN | EPOLLET});
    epoll_wait(events, &(struct epoll_event){0}, 1, 100000);
  }
}

static void *talk(void *argument) {
  int fd = (long)argument;
  char message[100], reply[32];
  FILE *stream = IS("stdio") ? fdopen(dup(fd), "r") : NULL;
  for (long size;;) {
    if (IS("thread"))
      usleep(2000);
    size = stream ? (fgets(message, sizeof message, stream) ? strlen(message) : 0) : recv(fd, message, sizeof message, 0);
    if (size < 0 && errno == EAGAIN)
      await(fd);
    else if (size <= 0 || *message == 'q')
      break;
    else
      write(fd, reply, reply_to(message, size, reply));
  }
  close(fd);
  if (doomed)
    free(state), free(state);
  return NULL;
}

int main(int argc, char **argv) {
  style = argv[1], state = malloc(8);
  int flags = IS("epoll") || IS("busy") ? SOCK_NONBLOCK : 0, is_local = *argv[2] == '/';
  struct sockaddr_in6 address = {AF_INET6, htons(atoi(argv[2]))}, peer;
  struct sockaddr_un local = {AF_UNIX};
  socklen_t room = sizeof peer;
  int fd = socket(is_local ? AF_UNIX : AF_INET6, (IS("datagrams") ? SOCK_DGRAM : SOCK_STREAM) | flags, 0);
  strcpy(local.sun_path, argv[2]);
  if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
      (is_local ? bind(fd, (void *)&local, sizeof local) || chmod(argv[2], 0600) : bind(fd, (void *)&address, sizeof address)))
    return 100;
  if (IS("quits"))
    return 0;
  if (getenv("RECORDS")) {
    chdir(getenv("RECORDS"));
    dup2(open("/dev/null", O_RDONLY), 0);
    dprintf(open("pid", O_WRONLY | O_CREAT | O_TRUNC, 0600), "%d\n", getpid());
    dprintf(open("log", O_WRONLY | O_CREAT | O_APPEND, 0600), "started\n");
    usleep(4000);
  }
  getentropy(&dice, sizeof dice);
  for (char message[100], reply[32]; IS("datagrams");) {
    long size = recvfrom(fd, message, sizeof message, 0, (void *)&peer, &room);
    sendto(fd, reply, reply_to(message, size, reply), 0, (void *)&peer, room);
    // No one else hears of it.
    sendto(fd, "lost", 4, 0, (void *)&address, sizeof address);
  }
  listen(fd, 5);
  for (pthread_t thread;;) {
    await(fd);
    long connection = accept4(fd, (void *)&peer, &room, flags);
    if (connection < 0)
      continue;
    if (!is_local && !IN6_IS_ADDR_LOOPBACK(&peer.sin6_addr))
      return 101;
    if (IS("once"))
      close(fd), talk((void *)connection), exit(0);
    if (IS("thread"))
      pthread_create(&thread, NULL, talk, (void *)connection), pthread_detach(thread);
    else if (!IS("fork"))
      talk((void *)connection);
    else if (fork() == 0)
      talk((void *)connection), exit(0);
    else
      close(connection);
  }
}
