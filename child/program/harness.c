// What afl-clang-fast's macros and libFuzzer-style drivers call.
#include "child/program/hooks.h"
#include "child/server/server.h"

#include <stdlib.h>

#define MIN_BUFFER MIB(1)
// A quick input cannot have taken much memory, so few of those ask the kernel.
#define QUICK_NS 200000
#define USAGE_EVERY 32

// __AFL_FUZZ_INIT() defines this as 1.
REPLACEABLE int __afl_sharedmem_fuzzing;

// The input is copied to a buffer whose rest is poisoned, so that reading one
// byte too many is a finding.
EXPORT u8 *__afl_fuzz_ptr;
static u32 testcase_size;
EXPORT u32 *__afl_fuzz_len = &testcase_size;
static uptr buffer_size;
static bool testcase_is_current;

static void resize_testcase(uptr size) {
  uptr buffer = (uptr)__afl_fuzz_ptr, old = testcase_size;
  if (__asan_poison_memory_region && size < old)
    __asan_poison_memory_region(buffer + size, old - size);
  else if (__asan_unpoison_memory_region && size > old)
    __asan_unpoison_memory_region(buffer + old, size - old);
  if (__msan_unpoison)
    __msan_unpoison(__afl_fuzz_ptr, size);
  testcase_size = size;
}

EXPORT u8 *__sanshift_testcase(void) {
  if (!__afl_fuzz_ptr) {
    testcase_size = buffer_size = larger(MIN_BUFFER, block->options.input_limit);
    __afl_fuzz_ptr = malloc(buffer_size);
    if (!__afl_fuzz_ptr)
      fail("cannot allocate the harness's input buffer: raise max_allocation_size_mb");
    resize_testcase(0);
  }
  return __afl_fuzz_ptr;
}

EXPORT u32 __sanshift_testcase_size(void) {
  u8 *buffer = __sanshift_testcase();
  block->run.input_from_memory = true;
  block->late.refused = true;
  if (testcase_is_current)
    return testcase_size;
  uptr size = 0;
  if (input)
    copy_bytes(buffer, input->bytes, size = input_size());
  for (long got; !input && (got = SYS(read, 0, buffer + size, buffer_size - size)) > 0;)
    size += got;
  resize_testcase(size);
  testcase_is_current = true;
  return size;
}

// The input of a fuzzer, for our own driver. Null if it is to be read from stdin.
EXPORT const u8 *__sanshift_input(uptr *size) {
  if (!input)
    return 0;
  block->run.input_from_memory = true;
  block->late.refused = true;
  *size = input_size();
  return input->bytes;
}

void harness_start(void) {
  if (__afl_sharedmem_fuzzing && input)
    __sanshift_testcase();
}

void harness_begin_input(void) {
  if (!__afl_fuzz_ptr)
    return;
  testcase_is_current = false;
  if (input)
    __sanshift_testcase_size();
}

EXPORT void __afl_manual_init(void) { serve(); }

EXPORT void __afl_coverage_discard(void) {
  if (edge_map)
    set_bytes(edge_map, 0, block->options.map_size);
}

// Each input gets the coverage of one round, and none of what surrounds the loop.
static int next_round(unsigned limit, uptr pushed) {
  static unsigned rounds;
  serve();
  if (rounds++ == 0) {
    block->late.refused = true;
    loop_record_clear();
    __afl_coverage_discard();
    return true;
  }
  // The input is recorded only once it is known to have ended well.
  bool last = !serving || !mailbox->reuse || rounds > limit || !loop_record_has_room();
  // The harness's memory may refer to a file that it has left, so the two are restored together.
  last = last || !files_ask(FILES_COMPARE, rewind_take_file_changes());
  runtime_end_round(pushed, last);
  if (last) {
    edges_detach();
    return false;
  }
  loop_record_input();
  if (rounds % USAGE_EVERY == 2 || now() - block->run.started_at > QUICK_NS) {
    struct rusage usage = {0};
    SYS(getrusage, RUSAGE_SELF, &usage);
    note_usage(&usage);
  }
  if (block->run.cause != CAUSE_NONE)
    end_run(block->run.cause);
  block->run.looped = true;
  block->run.rewound++;
  answer(0);
  await_input();
  input_begin();
  return true;
}

__attribute__((naked)) EXPORT int __afl_persistent_loop(unsigned limit) { CALL_WITH_REGISTERS(next_round); }

EXPORT void __afl_coverage_off(void) {
  block->late.refused = true; // a snapshot does not hold where the counters lie
  edges_detach();
}

EXPORT void __afl_coverage_on(void) { edges_resume(); }

EXPORT void __afl_coverage_skip(void) {
  __afl_coverage_discard();
  exit(0);
}

EXPORT void __afl_coverage_interesting(u8 value, u32 id) {
  if (edge_map)
    edge_map[id % block->options.map_size] = value;
}

// A shared library has its own of each, which pass calls on by these names.
#define FOR_LIBRARIES(name) EXPORT __typeof__(name) __sanshift_for##name __attribute__((alias(#name)));
FOR_LIBRARIES(__afl_manual_init)
FOR_LIBRARIES(__afl_persistent_loop)
FOR_LIBRARIES(__sanshift_testcase)
FOR_LIBRARIES(__sanshift_testcase_size)
FOR_LIBRARIES(__afl_coverage_on)
FOR_LIBRARIES(__afl_coverage_off)
FOR_LIBRARIES(__afl_coverage_discard)
FOR_LIBRARIES(__afl_coverage_skip)
FOR_LIBRARIES(__afl_coverage_interesting)
