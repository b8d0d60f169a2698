// Stands between libFuzzer and each input.
#include "child/compiled/compiled.h"
#include "child/libfuzzer/libfuzzer.h"

#define NOT_FOR_CORPUS (-1)

int OF_LIBFUZZER(LLVMFuzzerRunDriver)(int *argc, char ***argv, target *test);

extern u8 __start___libfuzzer_extra_counters[] __attribute__((weak)),
    __stop___libfuzzer_extra_counters[] __attribute__((weak));
// libFuzzer sets it to the stack pointer before each input, and the program's functions lower it.
extern __thread __attribute__((tls_model("initial-exec"), visibility("default"))) uptr __sancov_lowest_stack;

static struct {
  int *argc;
  char ***argv;
  target *test;
  bool has_read_flags;
  // The value profile and extra counters are features that only libFuzzer knows.
  bool has_other_features;
} driven;

static bool flag_is_on(const char *flag) {
  bool on = false;
  for (int i = 1; i < *driven.argc && !same_text((*driven.argv)[i], "-ignore_remaining_args=1"); i++)
    if (starts_with((*driven.argv)[i], flag))
      on = !same_text((*driven.argv)[i] + text_size(flag), "0");
  return on;
}

static bool needs_every_feature(void) {
  static const char *const flags[] = {"-merge_inner=",    "-shrink=",         "-keep_seed=",          "-analyze_dict=",
                                      "-focus_function=", "-print_coverage=", "-print_full_coverage="};
  bool any = false;
  for (uptr i = 0; i < COUNT_OF(flags); i++)
    any |= flag_is_on(flags[i]);
  return any;
}

// Not before the first input, since LLVMFuzzerInitialize may change them.
COLD static void read_flags(void) {
  driven.has_read_flags = true;
  if ((driven.has_other_features = flag_is_on("-use_value_profile=")))
    guidance_profile_values();
  driven.has_other_features |= (uptr)__start___libfuzzer_extra_counters != (uptr)__stop___libfuzzer_extra_counters;
  if (!needs_every_feature())
    features_start_hiding();
  if (flag_is_on("-trace_malloc="))
    allocations_trace();
}

static void show_parent(const u8 *data, uptr size) {
  struct input *shared = (struct input *)input;
  if (size > block->options.input_limit)
    fail("has an input that is too large for its oracles, or for findings that count once: lower -max_len");
  fast_copy(shared->bytes, data, shared->size = size);
}

// Before LLVM 22, ASan lets the first byte of an empty block be read. A harness that has
// come to rely on that would fail on the empty input, with which libFuzzer always begins.
static int run_empty(const u8 *data) {
  bool lenient = __clang_major__ < 22 && holds((struct range){heap.begin, heap.end}, (uptr)data);
  if (lenient)
    store_allocated((uptr)data, 1);
  int result = driven.test(data, 0);
  if (lenient)
    store_paint((uptr)data, (uptr)data + GRANULE, KIND_HEAP_REDZONE);
  return result;
}

static int run_input(const u8 *data, uptr size) {
  if (UNLIKELY(!driven.has_read_flags))
    read_flags();
  if (UNLIKELY(input))
    show_parent(data, size);
  block->run.answered++; // libFuzzer prints its own count only at powers of two
  uptr before = allocations_count(), stack = __sancov_lowest_stack;
  guidance_begin_input();
  trace_pin(STACK_POINTER());
  int result = 0;
  bool has_ended = true;
  if (UNLIKELY(!size))
    result = run_empty(data);
  else if (block->options.abandoning)
    has_ended = run_or_abandon(driven.test, data, size, &result);
  else
    result = driven.test(data, size);
  trace_pin(0);
  if (UNLIKELY(!has_ended)) {
    block->run.strays = (struct strays){0};
    return NOT_FOR_CORPUS;
  }
  if ((long)(allocations_count() - before) > 0)
    allocations_tell_growth();
  if (UNLIKELY(block->run.strays.count))
    judge_strays(data, size);
  if (UNLIKELY(input) && block->options.ask_oracles)
    ask_oracles();
  if (result == NOT_FOR_CORPUS) // libFuzzer will not see its features
    return result;
  // That answer also saves libFuzzer its own pass over the counters.
  return features_hide_common(stack - __sancov_lowest_stack) || driven.has_other_features ? result : NOT_FOR_CORPUS;
}

// Above all, libFuzzer clears the counters with it.
EXPORT void *FOR_LIBFUZZER(memset)(void *to, int value, uptr size) { return fast_set(to, value, size); }

EXPORT int __sanshift_run_libfuzzer(int *argc, char ***argv, target *test) {
  if (!has_parent && !IS_ALONE)
    fail("needs its bundle, which writes its reports: run that");
  if (mailbox->is_sparse)
    sparse_run(argc, argv, test);
  driven = (__typeof__(driven)){argc, argv, test};
  guidance_start();
  input_start();
  return OF_LIBFUZZER(LLVMFuzzerRunDriver)(argc, argv, run_input);
}
