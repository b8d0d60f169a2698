// The callbacks of -fsanitize-coverage, for a program that has no fuzzer to define them. They do nothing.
#include "child/abi/control.h"

#define WEAK __attribute__((weak, visibility("default")))
#define IGNORE(name)                                                                                                   \
  WEAK void __sanitizer_cov_##name(void) {}
#define IGNORE_EACH_SIZE(name) IGNORE(name##1) IGNORE(name##2) IGNORE(name##4) IGNORE(name##8)

IGNORE(8bit_counters_init)
IGNORE(bool_flag_init)
IGNORE(pcs_init)
IGNORE(cfs_init)
IGNORE(trace_pc)
IGNORE(trace_pc_guard)
IGNORE(trace_pc_guard_init)
IGNORE(trace_pc_indir)
IGNORE(trace_switch)
IGNORE(trace_div4)
IGNORE(trace_div8)
IGNORE(trace_gep)
IGNORE_EACH_SIZE(trace_cmp)
IGNORE_EACH_SIZE(trace_const_cmp)
IGNORE_EACH_SIZE(load)
IGNORE_EACH_SIZE(store)
IGNORE(load16)
IGNORE(store16)

WEAK __thread __attribute__((tls_model("initial-exec"))) uintptr_t __sancov_lowest_stack;

// Guided code writes libFuzzer's tables itself, and makes the calls only if this flag is set. Another fuzzer needs
// them.
WEAK uint64_t __sanshift_pairs[3 * RECENT_PAIRS];
WEAK _Bool __sanshift_for_values = 1;
