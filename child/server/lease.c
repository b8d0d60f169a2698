// The child's half of a lease on the fuzzer's pipes. The other is internal/runner/lease.go.
//
// The fuzzer's clock starts when it reads a pid, so the pid is written with the
// status. For an input that takes long, the parent announces it instead.
#include "child/server/server.h"

bool lease_take_request(void) {
  struct run *run = &block->run;
  // Read into shared memory, so that a worker killed here has not lost the request.
  if (read_through_signals(FD_FUZZER_IN, &run->word, sizeof run->word) != sizeof run->word) {
    finish_request(STOP_FUZZER_GONE);
    return false;
  }
  run->killed |= run->word;
  return true;
}

bool lease_has_request(void) { return block->run.word != NO_WORD; }

bool lease_answer(int status) {
  struct run *run = &block->run;
  u32 running = PHASE_RUNNING;
  if (!__atomic_compare_exchange_n(&run->phase, &running, PHASE_REPLYING, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
    return false;
  run->busy_ns += run->last_ns;
  run->answered++;
  int reply[] = {run->sentinel, status};
  SYS(write, FD_FUZZER_OUT, reply, sizeof reply);
  run->word = NO_WORD;
  __atomic_store_n(&run->phase, PHASE_WAITING, __ATOMIC_RELEASE);
  if (--run->lease == 0 || run->recall)
    finish_request(STOP_LEASE_OVER);
  return true;
}
