// Adds up the live blocks by the stacks that allocated them.
#include "child/heap/heap.h"

static NOT_REWOUND struct leak_list *profile;
// By the id of a stack.
static struct use {
  uptr blocks, bytes;
} *uses;
static u32 last_used;

static void count_use(const struct allocation *a) {
  u32 id = a->allocated_at % MAX_TRACE_IDS; // an unchecked overflow may have hit the header
  uses[id].blocks++;
  uses[id].bytes += a->size;
  last_used = larger(last_used, id);
  profile->blocks++;
  profile->bytes += a->size;
}

void heap_profile(struct finding *f, uptr percent, uptr most) {
  profile = &block->reports.leak_lists[f - block->reports.findings];
  profile->count = profile->blocks = profile->bytes = 0;
  uses = reserve(0, MAX_TRACE_IDS * sizeof *uses, PROT_READ | PROT_WRITE);
  heap_each_live(count_use);
  for (uptr listed = 0; profile->count < smaller(most, MAX_LEAKS) && listed * 100 < profile->bytes * percent;) {
    u32 top = 0;
    for (u32 id = 1; id <= last_used; id++)
      top = uses[id].bytes > uses[top].bytes ? id : top;
    struct leak *entry = &profile->leaks[profile->count++];
    *entry = (struct leak){.blocks = uses[top].blocks, .bytes = uses[top].bytes};
    trace_load(top, &entry->trace);
    listed += entry->bytes;
    uses[top].bytes = 0;
  }
  SYS(munmap, uses, MAX_TRACE_IDS * sizeof *uses);
}
