// What libFuzzer asks of a sanitizer, and only the parent can tell: all that takes names, and the oracles' word.
#include "child/libfuzzer/libfuzzer.h"

#include "child/gate/gate.h"

#include <dlfcn.h>

EXPORT void FOR_LIBFUZZER(__sanitizer_print_stack_trace)(void) {
  trace_unwind(&open_question(ASK_STACK)->trace, 0, 0);
  ask_parent();
  close_question();
}

// The pc is a return address.
EXPORT void __sanitizer_symbolize_pc(uptr pc, const char *format, u8 *out, uptr room) {
  open_question(ASK_PLACE)->pc = pc - 1;
  copy_text(block->questions.text, sizeof block->questions.text, format);
  ask_parent();
  if (room)
    copy_text(out, room, (const char *)block->questions.text);
  close_question();
}

EXPORT int __sanitizer_get_module_and_offset_for_pc(const void *pc, u8 *path, uptr room, uptr *offset) {
  Dl_info module;
  if (!dladdr(pc, &module))
    return false;
  if (path && room)
    copy_text(path, room, module.dli_fname);
  if (offset)
    *offset = (uptr)pc - (uptr)module.dli_fbase;
  return true;
}

static struct leak_list *profile;
// By the id of a stack.
static struct use {
  uptr blocks, bytes;
} *uses;
static u32 last_used;

static void count_use(const struct allocation *a) {
  uses[a->allocated_at].blocks++;
  uses[a->allocated_at].bytes += a->size;
  last_used = larger(last_used, a->allocated_at);
  profile->blocks++;
  profile->bytes += a->size;
}

EXPORT void FOR_LIBFUZZER(__sanitizer_print_memory_profile)(uptr percent, uptr most) {
  profile = &block->leaks.lists[open_question(ASK_PROFILE) - block->findings];
  profile->count = profile->blocks = profile->bytes = 0;
  uses = reserve(0, MAX_TRACE_IDS * sizeof *uses, PROT_READ | PROT_WRITE);
  lock(&heap_lock);
  heap_each_live(count_use);
  unlock(&heap_lock);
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
  ask_parent();
  close_question();
}

volatile bool consulting;

void consult_oracles(void) {
  if (!gate_is_new(guidance_pattern()))
    return;
  consulting = true;
  open_question(ASK_ORACLES);
  ask_parent();
  if (block->questions.found)
    die_of_finding(block->options.exit_code);
  close_question();
  consulting = false;
}
