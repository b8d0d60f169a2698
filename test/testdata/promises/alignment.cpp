// Records that lie 4 bytes off their alignment. The bad twin's last field is wholly outside its block.
#include "../cases/case.h"

#define OVERFLOW "heap-buffer-overflow"

struct Record {
  uint64_t stamp;
  uint16_t kind, flags;
  uint32_t length;
  NOINLINE long weight() const { return stamp ^ length; }
};

static Record *record(int bad) { return static_cast<Record *>(hide(block(bad ? 16 : 20) + 4)); }

NOINLINE void reset(Record &r) { r.stamp = 1, r.length = 2; }
NOINLINE Record &first_of(void *memory) { return *static_cast<Record *>(hide(memory)); }

CASE(misaligned_this, OVERFLOW) { use(record(bad)->weight()); }
CASE(misaligned_reference, OVERFLOW) { reset(*record(bad)); }

CASE(misaligned_result, OVERFLOW) {
  Record &r = first_of(record(bad));
  use(r.stamp ^ r.length);
}

NOINLINE long assumed(void *memory) {
  auto *r = static_cast<Record *>(__builtin_assume_aligned(memory, 8));
  return r->stamp ^ r->length;
}

CASE(misaligned_despite_assumption, OVERFLOW) { use(assumed(record(bad))); }

NOINLINE long straddle(const long &word) { return word; }

CASE(reference_straddles_end, "+" OVERFLOW) { use(straddle(*static_cast<long *>(hide(block(16) + 8 + bad)))); }
