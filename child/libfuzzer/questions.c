// What libFuzzer asks of a sanitizer, and only the parent can answer: all that needs symbols, and whether an oracle
// finds a bug.
#include "child/gate/gate.h"
#include "child/libfuzzer/libfuzzer.h"

#include <dlfcn.h>

EXPORT void FOR_LIBFUZZER(__sanitizer_print_stack_trace)(void) {
  trace_unwind(&open_question(ASK_STACK)->trace, 0, 0);
  ask_parent();
  close_question();
}

// The pc is a return address.
EXPORT void __sanitizer_symbolize_pc(uptr pc, const char *format, u8 *out, uptr room) {
  open_question(ASK_SYMBOL)->pc = pc - 1;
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

EXPORT void FOR_LIBFUZZER(__sanitizer_print_memory_profile)(uptr percent, uptr most) {
  struct finding *f = open_question(ASK_PROFILE);
  lock(&heap_lock);
  heap_profile(f, percent, most);
  unlock(&heap_lock);
  ask_parent();
  close_question();
}

volatile bool oracles_are_running;

void ask_oracles(void) {
  if (!gate_is_new(guidance_pattern()))
    return;
  oracles_are_running = true;
  open_question(ASK_ORACLES);
  ask_parent();
  if (block->questions.oracles_found)
    die_of_finding(block->options.asan.exitcode);
  close_question();
  oracles_are_running = false;
}
