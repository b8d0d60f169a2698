// A thread need not block to be waiting for the client: it may peek, ask FIONREAD, or poll for writing as well. So each
// call that looks at a fake socket is counted, and progress starts the count again. A thread that has looked for long
// enough without any is parked, which lets the client act.
#include "child/network/network.h"

// Sending early only joins two messages. Leaving early would cut work short, so that takes more looks: enough for a
// loop that handles one byte of the input at each turn.
#define LOOKS_BEFORE_SENDING 8
#define LOOKS_BEFORE_LEAVING 256
// A loop that sleeps between its looks is plainly waiting, and many of them would take too long.
#define LOOKS_WITH_NAPS 3
#define NAPS_BEFORE_LEAVING_NS (10 * MILLISECOND)
// A server may write without end. Only so many transfers after each step of the client are progress, and each
// microsecond of sleep counts as one of them.
#define MAX_TRANSFERS 65536

static THREAD_LOCAL struct looking {
  u32 steps, looks;
  // The thread is not parked again until it has looked so many times.
  u32 next_parking;
  u64 napped_ns, transfers;
} looking;

static void forget_looks(void) { looking.looks = looking.next_parking = looking.napped_ns = 0; }

static void follow_client(void) {
  u32 steps = SHARED_LOAD(net->client.steps);
  if (looking.steps != steps)
    looking = (struct looking){steps};
}

void note_consumed(void) {
  net->client.is_blocked = false;
  SHARED_COUNT(net->proof.activity);
  forget_looks();
}

long note_transfer(long result) {
  follow_client();
  if (result > 0 && ++looking.transfers <= MAX_TRANSFERS) {
    SHARED_COUNT(net->proof.activity);
    forget_looks();
  }
  return result;
}

void note_nap(u64 ns) {
  follow_client();
  looking.transfers += ns / 1000;
  looking.napped_ns += looking.looks ? ns : 0;
}

static bool has_looked_enough(const struct wait *w) {
  const struct client *c = &net->client;
  enum client_step step = client_next_step();
  // A real client would be there before the server first looks.
  if (!w->blocks && ((step == STEP_BEGIN && (w->sockets & c->target)) ||
                     (step == STEP_SEND && c->steps == 1 && (w->sockets & c->connection))))
    return true;
  bool naps = step != STEP_WAIT && looking.looks >= LOOKS_WITH_NAPS && looking.napped_ns;
  if (step < STEP_HANG_UP)
    return looking.looks >= LOOKS_BEFORE_SENDING || naps;
  return looking.looks >= LOOKS_BEFORE_LEAVING + c->size || (naps && looking.napped_ns >= NAPS_BEFORE_LEAVING_NS);
}

long wait_with_client(const struct wait *w) {
  follow_client();
  if (looking.looks >= looking.next_parking && has_looked_enough(w)) {
    park_with_client(w->sockets);
    looking.next_parking = looking.looks + LOOKS_WITH_NAPS;
    follow_client();
  }
  looking.looks++;
  return w->blocks ? block_with_client(w) : w->attempt(w);
}
