// The shadow call stack. A call is known by the slot of its return address, so
// the frames that a longjmp or an exception has skipped go with the next call or return.
//
// Where a call only sets a link register, the word below the stack pointer stands for that slot.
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

static void open_call(uptr slot, uptr return_address) {
  if (!open_calls && !(open_calls = calloc(KEPT_CALLS, sizeof *open_calls)))
    fail("has no memory for a call stack: free some");
  if (depth == KEPT_CALLS) {
    depth /= 2;
    memcpy(open_calls, open_calls + depth, depth * sizeof *open_calls);
  }
  open_calls[depth++] = (struct open_call){slot, return_address};
}

void on_call(unsigned cpu, u32 info, u64 slot, void *return_address) {
  (void)cpu;
  if (!qemu_plugin_mem_is_store(info) || slot % sizeof(uptr) || *(void **)slot != return_address ||
      frozen(slot + sizeof(uptr)))
    return;
  close_calls(slot);
  open_call(slot, (uptr)return_address);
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

// A block was left by a call if the link register points to its end. So no instruction has to be decoded.
static THREAD_LOCAL struct range last_block;
#define NEAR 512ul

INLINE bool was_called(uptr pc, uptr link) {
  return last_block.end && pc != last_block.end && (link & ~1ul) == last_block.end;
}

static void arrive(struct range code, uptr stack_pointer, uptr link) {
  uptr slot = stack_pointer - sizeof(guest_word);
  bool called = was_called(code.begin, link);
  // Only a longjmp or an exception leaves a frame's callees open.
  const struct open_call *last = depth ? &open_calls[depth - 1] : 0;
  if (last && (called || last->return_address == code.begin || last->slot < slot))
    close_calls(slot);
  if (called)
    open_call(slot, last_block.end);
  last_block = code;
}

// A handler's own calls would close all others if its stack lies higher. So none counts until it has asked for the
// stack.
static THREAD_LOCAL bool is_interrupted;

void arrive_by_signal(uptr pc, uptr stack_pointer, uptr link) {
  is_interrupted = true;
  if (records_stacks && !(last_block.begin <= pc && pc < last_block.end))
    arrive((struct range){pc, 0}, stack_pointer, link);
}

static void on_arrival(unsigned cpu, void *pc_and_size) {
  (void)cpu;
  NOTE_STATE();
  struct range code = unpack_code(pc_and_size);
  if (pending_fault() || is_interrupted)
    return;
  // Registers are slow to read under newer QEMUs, and no jump that skips frames is this short.
  uptr link = read_register(LINK_REGISTER);
  if (code.begin - last_block.begin + NEAR < 2 * NEAR && !was_called(code.begin, link) &&
      !(depth && open_calls[depth - 1].return_address == code.begin))
    last_block = code;
  else
    arrive(code, read_register(STACK_REGISTER), link);
}

// The runtime's handlers may run on another stack, so nothing else is taken for an arrival there.
static void on_arrival_in_runtime(unsigned cpu, void *pc_and_size) {
  (void)cpu;
  NOTE_STATE();
  struct range code = {unpack_code(pc_and_size).begin, 0};
  if (!pending_fault() && !is_interrupted && was_called(code.begin, read_register(LINK_REGISTER)))
    arrive(code, read_register(STACK_REGISTER), read_register(LINK_REGISTER));
}

void follow_links(struct qemu_block *handle, struct range code, bool in_runtime) {
  qemu_plugin_register_vcpu_tb_exec_cb(handle, in_runtime ? on_arrival_in_runtime : on_arrival, READS_REGISTERS,
                                       pack_code(code.begin, code.end - code.begin));
}

uptr call_stack(uptr stack_pointer, guest_word *pcs, uptr room) {
  uptr count = 0;
  is_interrupted = false;
  for (uptr i = depth; i-- && count < room;)
    if (LINK_REGISTER != NO_REGISTER || open_calls[i].slot >= stack_pointer)
      pcs[count++] = open_calls[i].return_address - 1;
  return count;
}

void call_stack_release(void) {
  free(open_calls);
  open_calls = 0;
  depth = 0;
}
