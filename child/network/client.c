// The client. It goes through the input in steps: it connects, sends each message, hangs up, and ends the input.
#include "child/network/hooks.h"
#include "child/network/network.h"

#include <stdio.h>

#define MAX_BY_HAND MIB(128)

static struct range client_input;
// The program has called exit, and is only waiting for the client to finish with its subprocesses.
static bool is_exiting;

bool client_has_input(void) { return client_input.begin && net->client.stage != CLIENT_NOT_STARTED; }

static void read_stdin(void) {
  uptr begin = (uptr)reserve(0, MAX_BY_HAND, PROT_NONE), end = begin;
  SYS(mprotect, begin, MAX_BY_HAND, PROT_READ | PROT_WRITE);
  for (long got; (got = read_through_signals(0, (void *)end, begin + MAX_BY_HAND - end)) > 0;)
    end += got;
  if (end == begin + MAX_BY_HAND)
    fail("has an input of 128 MiB or more for its socket: use a smaller one");
  client_input = (struct range){begin, end};
}

// This comes before main, because a server may well close its standard streams.
void client_start(void) {
  if (!block->options.serve)
    read_stdin();
  else if (!template_to_be)
    input_start();
}

static void find_input(void) {
  if (client_input.begin)
    return;
  rewind_end_start_up();
  if (input)
    client_input = (struct range){(uptr)input->bytes, (uptr)input->bytes + input_size()};
  else
    read_stdin();
}

static uptr find_separator(uptr from) {
  for (u64 word; from + sizeof word <= net->client.size; from++) {
    __builtin_memcpy(&word, (const void *)(client_input.begin + from), sizeof word);
    if (word == block->socket.separator)
      return from;
  }
  return net->client.size;
}

// A stream has no empty messages.
static void turn_to_message(struct client *c, uptr at) {
  bool is_stream = socket_in(c->target)->type == SOCK_STREAM;
  c->sent = smaller(at, c->size);
  while ((c->message_end = find_separator(c->sent)) == c->sent && c->sent < c->size && is_stream)
    c->sent += sizeof block->socket.separator;
}

static void send_message(struct client *c, socket_set to) {
  bool is_stream = socket_in(to)->type == SOCK_STREAM;
  uptr size = is_stream ? c->message_end - c->sent : smaller(c->message_end - c->sent, MAX_DATAGRAM);
  long sent = SYS(sendto, own_end_of(to), client_input.begin + c->sent, size, MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent == -EAGAIN)
    c->is_blocked = true;
  else if (sent < 0)
    c->sent = c->size;
  else if (is_stream && (uptr)sent < size)
    c->sent += sent;
  else
    turn_to_message(c, c->message_end + sizeof block->socket.separator);
}

// The kernel prefers a socket that is connected to the sender. A client of a protocol such as TFTP turns to the port
// that has answered, which we do only if the program waits there.
static socket_set destination(const struct client *c, socket_set awaited) {
  if (c->connection)
    return c->connection;
  const struct fake_socket *session = socket_in(c->session);
  bool prefers_session =
      session && ((awaited & c->session) || (session->connected && shares_port_with_target(session)));
  return prefers_session && !fake_socket_is_closed(c->session) ? c->session : c->target;
}

enum client_step client_next_step(void) {
  const struct client *c = &net->client;
  const struct fake_socket *target = socket_in(c->target);
  if (c->stage == CLIENT_NOT_STARTED)
    return target && (target->listens || target->type == SOCK_DGRAM) ? STEP_BEGIN : STEP_WAIT;
  if (!c->was_served)
    return STEP_WAIT;
  if (c->stage == CLIENT_STARTED && c->sent < c->size && !c->is_blocked)
    return STEP_SEND;
  return c->stage == CLIENT_STARTED && c->connection ? STEP_HANG_UP : STEP_END;
}

static void begin_talk(struct client *c) {
  block->run.input_from_memory = true;
  c->size = client_input.end - client_input.begin;
  c->stage = CLIENT_STARTED;
  turn_to_message(c, 0);
  if (socket_in(c->target)->listens)
    SYS(sendto, own_end_of(c->target), "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
  else
    send_message(c, c->target);
}

// This ends the process without exit: destructors would run beside the program's live threads, which it never meant
// them to.
_Noreturn static void end_input(void) {
  replies_collect();
  if (ftrylockfile(stdout) == 0)
    fflush(stdout);
  if (__lsan_do_leak_check)
    __lsan_do_leak_check();
  SHARED_STORE(net->client.stage, CLIENT_GONE);
  for (;;)
    CALL(exit_group, 0);
}

static bool take_step(struct client *c, enum client_step step, socket_set to) {
  if (own_end_of(to) < 0) {
    // The process that had the connection is gone, so there is nobody to say the rest to.
    if (step == STEP_BEGIN || !fake_socket_is_closed(to))
      return false;
    c->stage = CLIENT_HUNG_UP;
  } else if (step == STEP_HANG_UP) {
    replies_collect();
    c->stage = CLIENT_HUNG_UP;
    SYS(shutdown, own_end_of(to), SHUT_WR);
  } else {
    find_input();
    step == STEP_BEGIN ? begin_talk(c) : send_message(c, to);
  }
  return true;
}

bool client_step(socket_set awaited) {
  struct client *c = &net->client;
  enum client_step step = client_next_step();
  for (socket_set left = c->target ? 0 : awaited; left; left &= left - 1)
    if (socket_in(left)->bound)
      fail_unbound("waits");
  if (step == STEP_END && is_exiting) {
    replies_collect();
    SHARED_STORE(c->stage, CLIENT_GONE);
    return true;
  }
  // A program that waits only for something else, such as a helper, still has work to do, unless that has crashed.
  if (step == STEP_END && (awaited || block->run.cause != CAUSE_NONE))
    end_input();
  if (step == STEP_WAIT || step == STEP_END || !take_step(c, step, destination(c, awaited)))
    return false;
  net->proof.unsteady_rounds = net->proof.rounds_spoilt_by_naps = net->proof.pauses = 0;
  SHARED_COUNT(c->steps);
  return true;
}

static long try_finding_client_gone(const struct wait *w) {
  (void)w;
  return SHARED_LOAD(net->client.stage) == CLIENT_GONE ? 0 : failing(EAGAIN);
}

void client_finish(void) {
  if (!net->client.was_served || !has_subprocesses())
    return;
  is_exiting = true;
  block_with_client(&(struct wait){try_finding_client_gone, .blocks = true});
}
