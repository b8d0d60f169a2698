// Comparisons, and the counters of libraries that were not compiled for libFuzzer.
#include "child/libfuzzer/libfuzzer.h"
#include "child/program/hooks.h"

#include <dlfcn.h>

// libFuzzer's state begins with these tables, and the program's code writes them without a call.
extern struct pairs {
  u32 narrow[RECENT_PAIRS][2];
  u64 wide[RECENT_PAIRS][2];
} __sanshift_pairs __attribute__((visibility("default")));
EXPORT struct pairs *const __sanshift_for_pairs = &__sanshift_pairs;

// While it is set, the program makes libFuzzer's calls too.
EXPORT bool __sanshift_for_values;

void __sanitizer_cov_trace_cmp4(u32 left, u32 right);
void __sanitizer_cov_trace_cmp8(u64 left, u64 right);
void __sanitizer_cov_pcs_init(const uptr *begin, const uptr *end);

// Each slot is filled through libFuzzer, which shows that its tables are as the pass takes them to be.
void guidance_start(void) {
  for (u32 slot = 0, left = 0x5353a640; slot < RECENT_PAIRS; slot++) {
    u32 right = left ^ slot ^ RECENT_PAIRS;
    __sanitizer_cov_trace_cmp4(left, right);
    __sanitizer_cov_trace_cmp8(right, left);
    const u32 *narrow = __sanshift_pairs.narrow[slot];
    const u64 *wide = __sanshift_pairs.wide[slot];
    if (narrow[0] != left || narrow[1] != right || wide[0] != right || wide[1] != left)
      fail("does not know how this libFuzzer keeps its comparisons: build it with one of LLVM's own releases");
  }
  set_bytes(&__sanshift_pairs, 0, sizeof __sanshift_pairs);
}

void guidance_profile_values(void) { __sanshift_for_values = true; }

// libFuzzer remembers 32 comparisons of strings, so most of an input's hundreds would be recorded in vain. Each input
// earns so many calls of its hooks, and is recorded whole if they are not overdrawn.
#define EARNED_BY_INPUT 64
#define MOST_SKIPPED_INPUTS 7

long string_credit;
bool records_strings = true;

void guidance_begin_input(void) {
  long earned = string_credit + EARNED_BY_INPUT, least = -(long)MOST_SKIPPED_INPUTS * EARNED_BY_INPUT;
  string_credit = earned > EARNED_BY_INPUT ? EARNED_BY_INPUT : earned < least ? least : earned;
  records_strings = string_credit > 0 || __sanshift_for_values;
}

// libFuzzer wants a PC for each counter, and never forgets them. So the counters pass for one function, and the library
// is kept from being unloaded.
void libfuzzer_add_library(uptr begin, uptr end) {
  enum { BEGINS_FUNCTION = 1 };
  uptr *places = reserve(0, 2 * sizeof(uptr) * (end - begin), PROT_READ | PROT_WRITE);
  for (uptr i = 0; i < end - begin; i++)
    places[2 * i] = begin + i;
  places[1] = BEGINS_FUNCTION;
  __sanitizer_cov_8bit_counters_init(begin, end);
  __sanitizer_cov_pcs_init(places, places + 2 * (end - begin));
  Dl_info library;
  if (dladdr((void *)begin, &library))
    dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}
