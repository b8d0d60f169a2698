// A harness keeps its state from one input to the next, so a crash may take
// several. The parent repeats and shortens them from this record.
#include "child/server/server.h"

static NOT_REWOUND struct loop_record *loop;
static NOT_REWOUND u8 *record;

void loop_record_attach(void) {
  struct loop_record *ours = &mailbox->loop;
  if (!ours->size)
    return;
  record = (u8 *)SYS(shmat, ours->id, 0, 0);
  if (call_failed((long)record))
    fail("cannot attach the record of inputs: allow System V shared memory");
  loop = ours;
}

void loop_record_clear(void) {
  if (loop)
    loop->used = 0;
}

bool loop_record_has_room(void) { return !loop || loop->used + sizeof(u32) + input_size() <= loop->size; }

void loop_record_input(void) {
  if (!loop || !loop_record_has_room())
    return;
  u32 size = input_size();
  __builtin_memcpy(record + loop->used, &size, sizeof size);
  copy_bytes(record + loop->used + sizeof size, input->bytes, size);
  loop->used += sizeof size + size;
}
