// The client. It sends the input's messages one by one, each when the program is ready for it, and prints the replies.
#include "child/network/hooks.h"
#include "child/network/network.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>

#define MAX_BY_HAND MIB(128)
#define MAX_DATAGRAM 65507ul

struct client client;

// What is left of the input, and of the message that is being sent.
static struct range unsent;
static uptr message_end;
static bool has_input, has_message;
static long replies = 1;

static void read_stdin(void) {
  unsent.begin = unsent.end = (uptr)reserve(0, MAX_BY_HAND, PROT_NONE);
  SYS(mprotect, unsent.begin, MAX_BY_HAND, PROT_READ | PROT_WRITE);
  for (long got; (got = read_through_signals(0, (void *)unsent.end, unsent.begin + MAX_BY_HAND - unsent.end)) > 0;)
    unsent.end += got;
  if (unsent.end == unsent.begin + MAX_BY_HAND)
    fail("has an input of 128 MiB or more for its socket: use a smaller one");
  has_input = true;
}

// A server may well close its standard streams.
void client_start(void) {
  if (block->options.serve)
    return;
  read_stdin();
  replies = SYS(fcntl, 1, F_DUPFD_CLOEXEC, FD_BACKUPS);
}

void client_print_reply(const void *bytes, uptr size) {
  for (long done; size; size -= done, bytes = (const u8 *)bytes + done) {
    if ((done = CALL(write, replies, bytes, size)) < 0 && errno == EBADF && replies != 1)
      replies = 1, done = 0;
    if (done < 0)
      return;
  }
}

static uptr find_separator(void) {
  uptr at = unsent.begin;
  for (u64 word; at + sizeof word <= unsent.end; at++) {
    __builtin_memcpy(&word, (const void *)at, sizeof word);
    if (word == block->socket.separator)
      return at;
  }
  return unsent.end;
}

// Some replies get past our functions, as by splice.
static void print_last_replies(void) {
  u8 bytes[PAGE];
  for (long got;
       client.connection && (got = SYS(recvfrom, client.connection->ours, bytes, sizeof bytes, MSG_DONTWAIT)) > 0;)
    client_print_reply(bytes, got);
}

bool client_connection_is_closed(void) {
  return client.connection && SYS(poll, (&(struct pollfd){client.connection->ours, POLLRDHUP}), 1, 0) == 1;
}

static bool send_next(const struct fake_socket *to) {
  bool is_stream = to->type == SOCK_STREAM;
  for (long sent = 0; !sent && (has_message || unsent.begin < unsent.end || client.stage != CLIENT_SENDING);) {
    client.stage = CLIENT_SENDING;
    if (!has_message)
      message_end = find_separator();
    uptr size = is_stream ? message_end - unsent.begin : smaller(message_end - unsent.begin, MAX_DATAGRAM);
    if ((sent = SYS(sendto, to->ours, unsent.begin, size, MSG_DONTWAIT | MSG_NOSIGNAL)) < 0)
      return false;
    has_message = is_stream && unsent.begin + sent < message_end;
    unsent.begin =
        has_message ? unsent.begin + sent : smaller(message_end + sizeof block->socket.separator, unsent.end);
    if (sent || !is_stream)
      return true;
  }
  return false;
}

bool client_go_on(void) {
  const struct fake_socket *target = client.target;
  if (!target || client.stage == CLIENT_DONE)
    return false;
  if (!has_input)
    rewind_end_start_up();
  if (!has_input && input)
    unsent = (struct range){(uptr)input->bytes, (uptr)input->bytes + input_size()};
  else if (!has_input)
    read_stdin();
  has_input = true;
  block->run.input_from_memory = true;
  if (target->type == SOCK_DGRAM)
    return (client.was_served || client.stage == CLIENT_NOT_STARTED) && send_next(target);
  if (client.stage == CLIENT_NOT_STARTED && target->listens) {
    client.stage = CLIENT_CONNECTING;
    return SYS(sendto, target->ours, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL) == 1;
  }
  return client.connection && send_next(client.connection);
}

// This ends the process without exit: destructors would run beside the program's live threads, which it never meant
// them to.
void client_leave(void) {
  print_last_replies();
  if (client.connection && client.stage != CLIENT_DONE) {
    client.stage = CLIENT_DONE;
    SYS(shutdown, client.connection->ours, SHUT_WR);
    return;
  }
  if (ftrylockfile(stdout) == 0)
    fflush(stdout);
  if (__lsan_do_leak_check)
    __lsan_do_leak_check();
  CALL(exit_group, 0);
}
