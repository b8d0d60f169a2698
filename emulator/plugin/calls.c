// The shadow call stack. A call is known by the slot of its return address, so
// the frames that a longjmp or an exception has skipped go with the next call or return.
//
// QEMU 7 also gives these callbacks some accesses of later instructions, so each looks at what the slot holds.
#include "emulator/plugin/plugin.h"

#include <stdlib.h>
#include <string.h>

#define KEPT_CALLS 1024

static THREAD_LOCAL struct open_call {
  uptr slot, return_address;
} *open_calls;
static THREAD_LOCAL uptr depth;

// The stack stays as it was at a fault, until the guest has taken that.
static bool frozen(uptr stack_pointer) {
  struct fault *f = pending_fault();
  if (f && !f->stack_pointer)
    f->stack_pointer = stack_pointer;
  return f;
}

static void close_calls(uptr slot) {
  while (depth && open_calls[depth - 1].slot <= slot)
    depth--;
}

void on_call(unsigned cpu, u32 info, u64 slot, void *return_address) {
  (void)cpu;
  if (!qemu_plugin_mem_is_store(info) || slot % sizeof(uptr) || *(void **)slot != return_address ||
      frozen(slot + sizeof(uptr)))
    return;
  if (!open_calls && !(open_calls = calloc(KEPT_CALLS, sizeof *open_calls)))
    fail("has no memory for a call stack: free some");
  close_calls(slot);
  if (depth == KEPT_CALLS) {
    depth /= 2;
    memcpy(open_calls, open_calls + depth, depth * sizeof *open_calls);
  }
  open_calls[depth++] = (struct open_call){slot, (uptr)return_address};
}

void on_return(unsigned cpu, u32 info, u64 slot, void *unused) {
  (void)cpu, (void)info, (void)unused;
  uptr open = depth;
  while (open && open_calls[open - 1].slot < slot)
    open--;
  if (open && open_calls[open - 1].slot == slot && open_calls[open - 1].return_address == *(uptr *)slot &&
      !frozen(slot))
    depth = open - 1;
}

uptr call_stack(uptr stack_pointer, uptr *pcs, uptr room) {
  uptr count = 0;
  for (uptr i = depth; i-- && count < room;)
    if (open_calls[i].slot >= stack_pointer)
      pcs[count++] = open_calls[i].return_address - 1;
  return count;
}

void call_stack_release(void) {
  free(open_calls);
  open_calls = 0;
  depth = 0;
}
