// A fake network. Each socket that could reach a real one is a fake socket: one end of a local socket pair, whose other
// end is ours. So the kernel still does the waiting, and tells descriptors apart. libc's functions are patched to jump
// to ours, which therefore get libc's inner calls too, and come after the checks of every variant.
#pragma once

#include "child/server/server.h"

#include <errno.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

union address {
  struct sockaddr any;
  struct sockaddr_in v4;
  struct sockaddr_in6 v6;
  struct sockaddr_un local;
};

struct fake_socket {
  u64 inode;
  int ours; // the other end
  int family, type;
  bool bound, listens, talks_to_client, tells_destination;
  union address address;
};

struct redirect {
  const char *name;
  void *function;
};
#define REDIRECT(name) {#name, network_##name}

// These make system calls through libc, so a rewinding child sees them, and they set errno.
#define CALL_(name, a, b, c, d, e, f, ...) SYS_##name, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f)
#define CALL(...) syscall(CALL_(__VA_ARGS__, 0, 0, 0, 0, 0, 0))
#define CALL_AND_WAIT(...) call_cancellably(CALL_(__VA_ARGS__, 0, 0, 0, 0, 0, 0))
long call_cancellably(long number, long a, long b, long c, long d, long e, long f);
INLINE int failing(int error) {
  errno = error;
  return -1;
}

// fake_sockets.c
extern const struct redirect socket_redirects[];
struct fake_socket *fake_socket_at(long fd);
// Gives the program's descriptor, or -1.
int fake_socket_open(int family, int type, struct fake_socket **out);
void tell_client_address(const struct fake_socket *s, void *out, socklen_t *room);
bool is_client_address(const struct fake_socket *s, const void *address);
// Ends the run with the list of what the program has bound.
_Noreturn void fail_unbound(const char *what_it_does);

// client.c: the peer that has the input.
extern struct client {
  struct fake_socket *target, *connection;
  enum { CLIENT_NOT_STARTED, CLIENT_CONNECTING, CLIENT_SENDING, CLIENT_DONE } stage;
  // The program has accepted the connection, or read a datagram.
  bool was_served;
} client;
void client_start(void);
// Connects or sends the next message. False if there is nothing of the kind left to do.
bool client_go_on(void);
// Hangs up, or if it has, ends the input.
void client_leave(void);
bool client_connection_is_closed(void);
void client_print_reply(const void *bytes, uptr size);

// idle.c
// What a thread waits for.
enum { WAITS_FOR_UNBOUND = 1, WAITS_FOR_BOUND = 2, WAITS_FOR_CLIENT = 4, WAITS_FOR_MORE = 8 };
u32 interest_in(const struct fake_socket *s);
struct wait {
  // Does not block. It fails with EAGAIN if it would have to.
  long (*attempt)(const struct wait *);
  void *argument;
  u32 interest;
  bool blocks;
};
// Repeats the attempt until it succeeds, and lets the client act whenever the whole program is idle. If a wait that
// blocks still ends with EAGAIN, the client has nothing to do, and the caller is to make the real blocking call.
long wait_with_client(struct wait *w);
void idle_forget_others(void);

// transfers.c and waits.c
extern const struct redirect transfer_redirects[], wait_redirects[];
