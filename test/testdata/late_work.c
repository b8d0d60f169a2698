// late_work STYLE FOLDER: a server at port 80 that seems idle before it has dealt with the client's second message. If that
// begins with '!', it then overflows a block.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define IS(name) (strcmp(style, name) == 0)

static char message[1024];
static volatile int is_queued;

static void handle(void) {
  char *volatile block = malloc(8);
  block[7 + (*message == '!')] = 0;
  free(block);
}

static long receive(int fd) { return read(fd, message, sizeof message); }

static void *poll_queue(void *unused) {
  for (;; usleep(5000))
    if (is_queued)
      is_queued = 0, handle();
}

static void *use_helper(void *unused) {
  system("sleep 0.05");
  return handle(), NULL;
}

// Each change waits for sanshift's parent, which keeps it private.
static void *use_files(void *folder) {
  for (int i = 0; i < 200; i++)
    mkdir(folder, 0700), rmdir(folder);
  return handle(), NULL;
}

static void notice(int signal) { is_queued = 1; }

static int pass_descriptor(int channel, int fd) {
  long control[4] = {CMSG_LEN(sizeof fd), SOL_SOCKET | (long)SCM_RIGHTS << 32, fd};
  struct msghdr m = {.msg_iov = &(struct iovec){&(char){0}, 1}, 1, control, CMSG_SPACE(sizeof fd)};
  return (fd < 0 ? recvmsg(channel, &m, 0) : sendmsg(channel, &m, 0)) == 1 ? control[2] : -1;
}

int main(int argc, char **argv) {
  const char *style = argv[1];
  struct sockaddr_in address = {AF_INET, htons(80), {htonl(INADDR_LOOPBACK)}};
  int listener = socket(AF_INET, SOCK_STREAM, 0), channel[2];
  if (bind(listener, (void *)&address, sizeof address) || listen(listener, 1))
    return 100;
  if (IS("queue"))
    pthread_create(&(pthread_t){0}, NULL, poll_queue, NULL);
  if (IS("passed") && !socketpair(AF_UNIX, SOCK_STREAM, 0, channel) && !fork()) {
    for (int fd = pass_descriptor(channel[1], -1); receive(fd) > 0;)
      handle();
    _exit(0);
  }
  for (int fd; (fd = accept(listener, NULL, NULL)) >= 0; close(fd)) {
    struct pollfd both = {fd, POLLIN | POLLOUT};
    if (IS("passed")) {
      pass_descriptor(channel[0], fd);
      continue;
    }
    if (IS("monitor")) { // another program reads, and says more than a socket holds
      if (!fork())
        dup2(fd, 0), dup2(fd, 1), execlp("sh", "sh", "-c", "head -c 1000000 /dev/zero; grep -q !", NULL);
      int status;
      while (!waitpid(-1, &status, WNOHANG))
        usleep(1000);
      *message = status ? 0 : '!', handle();
      continue;
    }
    if (IS("heir") && fork())
      return 0;
    receive(fd);
    while (IS("endless") && poll(&both, 1, -1) > 0 && !(both.revents & POLLIN))
      write(fd, ".", 1);
    long size = receive(fd);
    if (IS("steps")) // it takes one byte at each turn, and gives up if the client leaves
      while (size-- > 0 && poll(&both, 1, -1) > 0)
        *message *= !(both.revents & POLLIN);
    if (IS("signal")) {
      sigset_t blocked, none;
      sigemptyset(&none), sigfillset(&blocked), sigprocmask(SIG_BLOCK, &blocked, NULL), signal(SIGCHLD, notice);
      if (!fork())
        usleep(20000), _exit(0);
      while (!is_queued)
        ppoll(&(struct pollfd){listener, POLLIN}, 1, NULL, &none);
    }
    if (IS("timeout"))
      poll(&(struct pollfd){listener, POLLIN}, 1, 20);
    if (IS("helper"))
      pthread_create(&(pthread_t){0}, NULL, use_helper, NULL);
    else if (IS("files"))
      pthread_create(&(pthread_t){0}, NULL, use_files, argv[2]);
    else if (IS("queue"))
      is_queued = 1;
    else
      handle();
  }
}
