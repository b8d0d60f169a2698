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

#define MAX_FAKE_SOCKETS 48
#define MAX_WAITERS 256
#define MAX_DATAGRAM 65507ul
#define CLIENT_PORT 49152
#define MILLISECOND 1000000ull
#define SIGNAL_MASK_SIZE 8

union address {
  struct sockaddr any;
  struct sockaddr_in v4;
  struct sockaddr_in6 v6;
  struct sockaddr_un local;
};

struct fake_socket {
  u64 inode;
  int family, type, protocol;
  int maker; // the pid of a subprocess that has made it, or 0
  bool bound, listens, connected, talks_to_client, is_shut;
  union address address, peer;
  // What the program has set, oldest first.
  u32 option_count;
  struct socket_option {
    int level, name;
    u32 size;
    int value[4];
  } options[24];
};

// A bit for each fake socket. Unlike a pointer, it means the same in a subprocess that has started the program anew.
typedef u64 socket_set;

// The peer that has the input.
struct client {
  // Each is one socket or none. The session is a datagram socket other than the target that has turned to the client.
  socket_set target, connection, session;
  enum { CLIENT_NOT_STARTED, CLIENT_STARTED, CLIENT_HUNG_UP, CLIENT_GONE } stage;
  // The program has accepted the connection, or read a datagram.
  bool was_served;
  // The connection takes no more until the program reads.
  bool is_blocked;
  u32 steps;
  // These count bytes of the input. The last is beyond `sent` only while a message is partly sent.
  uptr size, sent, message_end;
};

// A thread that is inside one of our waits, or asleep for a time.
struct waiter {
  int thread;
  // One that is parked has kept looking without progress, and is held so that the program can be idle.
  enum waiter_kind { WAITER_POLLS, WAITER_IS_PARKED, WAITER_NAPS } kind;
  bool is_in_main;
  // It has been waiting, or napping again and again, since before the client came. Such a napper is a timer.
  bool is_early;
  // The client waits for the end of this nap.
  bool is_awaited;
  u32 round; // the last in which it has polled in vain
  socket_set sockets;
  u64 nap_ns;
  u64 quiet; // if it is parked: the network's `quiet`, as it was before its last looks
};

// All that the processes of one input have in common.
struct network {
  // The pid that adopts the input's orphans: the template's or, without one, that of the process in which the input
  // began.
  int reaper;
  bool has_forked;
  struct client client;
  struct proof {
    int prover;
    u32 round, departures, verdicts, activity, naps_ended;
    // These start again at each step of the client.
    u32 unsteady_rounds, rounds_spoilt_by_naps, pauses;
    // The signature of all threads when they were last found asleep.
    u64 quiet;
  } proof;
  // The addresses that the program has bound, spelt as in SANSHIFT_SOCKET.
  u8 bound_list[120];
  u32 socket_count, waiter_count;
  struct fake_socket sockets[MAX_FAKE_SOCKETS];
  struct waiter waiters[MAX_WAITERS];
};

#define SHARED_LOAD(place) __atomic_load_n(&(place), __ATOMIC_SEQ_CST)
#define SHARED_STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_SEQ_CST)
#define SHARED_COUNT(place) __atomic_add_fetch(&(place), 1, __ATOMIC_SEQ_CST)

// Each file that takes the place of libc's functions lists them.
struct redirect {
  const char *name;
  void *function;
};
#define REDIRECT(name) {#name, network_##name}
extern const struct redirect socket_redirects[], descriptor_redirects[], address_redirects[], option_redirects[],
    receive_redirects[], send_redirects[], poll_redirects[], sleep_redirects[], task_redirects[];

// These make system calls through libc, so a rewinding child sees them, and they set errno.
#define CALL_(name, a, b, c, d, e, f, ...) SYS_##name, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f)
#define CALL(...) syscall(CALL_(__VA_ARGS__, 0, 0, 0, 0, 0, 0))
#define CALL_AND_WAIT(...) call_cancellably(CALL_(__VA_ARGS__, 0, 0, 0, 0, 0, 0))
#define CALL_AND_NAP(ns, ...) call_napping(ns, CALL_(__VA_ARGS__, 0, 0, 0, 0, 0, 0))
long call_cancellably(long number, long a, long b, long c, long d, long e, long f);
INLINE int failing(int error) {
  errno = error;
  return -1;
}
INLINE bool would_block(long result) { return result < 0 && errno == EAGAIN; }

// sharing.c
extern NOT_REWOUND struct network *net;
// False if this process is to join the network of an input that has begun in another.
bool sharing_start(void);
bool is_main_process(void);
// Whether the input has, or has had, a subprocess.
bool has_subprocesses(void);

// own_descriptors.c
// Moves a descriptor of ours out of the program's way, and keeps the program from closing it.
int descriptor_keep(int fd);
void descriptor_drop(int fd);

// fake_sockets.c
INLINE socket_set set_of(const struct fake_socket *s) { return s ? 1ull << (s - net->sockets) : 0; }
INLINE struct fake_socket *socket_in(socket_set one) { return one ? &net->sockets[__builtin_ctzll(one)] : 0; }
INLINE bool is_internet(const struct fake_socket *s) { return s->family == AF_INET || s->family == AF_INET6; }
struct fake_socket *fake_socket_at(long fd);
// Gives the program's descriptor, or -1.
int fake_socket_open(int family, int type, int protocol, struct fake_socket **out);
// Puts a fake socket in the place of a real Unix socket. Null for any other descriptor.
struct fake_socket *fake_socket_replace(int fd);
// Our end of the pair, or -1. Only the process that has made the socket has it, and those that it forks afterwards.
int own_end_of(socket_set one);
// Whether the program has closed the socket, as far as this process can tell.
bool fake_socket_is_closed(socket_set one);

// addresses.c
// Where the client finds the socket.
union address address_reached(const struct fake_socket *s);
void tell_client_address(const struct fake_socket *s, void *out, socklen_t *room);
bool is_client_address(const struct fake_socket *s, const void *address);
bool shares_port_with_target(const struct fake_socket *s);
// Gives a socket that has no port one, as the kernel does at its first use.
void bind_if_unbound(struct fake_socket *s);
// Ends the run with the list of what the program has bound.
_Noreturn void fail_unbound(const char *what_it_does);

// options.c
// The number that the program has set the option to, or 0.
int option_value(const struct fake_socket *s, int level, int name);
void options_inherit(struct fake_socket *connection, const struct fake_socket *listener);
// Takes over from a real Unix socket the options in which it differs from a fresh one.
void options_adopt(struct fake_socket *s, int fd, int fresh);

// ancillary.c
// Fills in the control data that the socket's options ask for.
void tell_ancillary(const struct fake_socket *s, int fd, struct msghdr *message);

// replies.c
void replies_start(void);
// False if this process cannot print them. It then has to write them to the socket itself.
bool replies_print(const struct iovec *parts, uptr count);
// Prints what has really been written to the connection. False if there was nothing.
bool replies_collect(void);

// client.c
enum client_step { STEP_WAIT, STEP_BEGIN, STEP_SEND, STEP_HANG_UP, STEP_END };
void client_start(void);
bool client_has_input(void);
enum client_step client_next_step(void);
// Takes that step, given what the idle program waits for. False if there is none that this process can take.
bool client_step(socket_set awaited);
// For the main process at its exit, which ends the input. A subprocess may still be serving the client.
void client_finish(void);

// tasks.c: what /proc says of the input's threads, in all its processes.
struct survey {
  bool is_busy;
  // Some other program, in a subprocess, is asleep for a time.
  bool has_foreign_nap;
  // If two surveys agree in this, no thread has run between them. Waiters are left out.
  u64 signature;
};
struct survey survey_tasks(void);
enum task_state { TASK_IS_GONE, TASK_SLEEPS, TASK_RUNS };
enum task_state state_of_task(int task);
uptr descriptor_table_size(void);

// idle.c
#define EACH_WAITER(w)                                                                                                 \
  for (struct waiter *w = net->waiters; w < net->waiters + SHARED_LOAD(net->waiter_count); w++)                        \
    if (SHARED_LOAD(w->thread))
struct wait {
  // Does not block. It fails with EAGAIN if it would have to. If it is null, only a signal or the client ends the wait.
  long (*attempt)(const struct wait *);
  void *argument;
  socket_set sockets;
  bool blocks;
  // A signal's handler ends it, as it does poll. The mask is the call's own, or null.
  bool is_interruptible;
  const void *mask;
  // Its timeout is short, and so is to pass before the input ends.
  bool may_time_out;
  // It is given up after a few milliseconds.
  bool is_brief;
};
// Fills in the rest of the entry for the calling thread.
struct waiter *waiters_join(struct waiter entry);
void waiters_leave(struct waiter *own);
// Repeats the attempt until it succeeds, and lets the client act whenever the whole program is idle. If that ends with
// EAGAIN, the caller is to make the real blocking call.
long block_with_client(const struct wait *w);
// Holds a thread that keeps looking at these sockets, until the client has had its chance to act.
void park_with_client(socket_set sockets);

// progress.c
// Makes one of the program's calls on fake sockets, whether or not that blocks.
long wait_with_client(const struct wait *w);
// The program has taken something of the client's.
void note_consumed(void);
// It has read or written something else. This gives the result of that call back.
long note_transfer(long result);
void note_nap(u64 ns);

// sleeps.c
long call_napping(u64 ns, long number, long a, long b, long c, long d, long e, long f);
// Whether the client is to wait for a thread that is asleep for a time, although all else is idle. The count of
// naps is from before the last survey.
bool naps_hold_client(socket_set awaited, bool has_foreign_nap, u32 naps_ended, u64 waited_ns);
// Whether a wait for anything else has to serve the client too, since a subprocess that reads may be unable to.
INLINE bool serves_subprocesses(void) {
  return net->has_forked && net->client.target && (own_end_of(net->client.connection) >= 0 || is_main_process());
}
