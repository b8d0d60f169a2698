// The late snapshot. A program's start-up lasts until its first call that touches the input, or that a
// later input would have to make again, such as a draw of random bytes. Once a child has spent more on start-ups than a
// snapshot costs, it takes another there. Each later input begins with the start-up's coverage and output.
#include "child/rewind/start_up.h"
#include "child/rewind/files.h"
#include "child/rewind/process.h"

#include <fcntl.h>

#define SNAPSHOT_NS 3000000ul
// The snapshot has this long before the input's clock starts, on top of ten start-ups.
#define PATIENCE_NS 2000000000ul
#define MAX_OUTPUT KIB(64)
// Once RewindHistory.Failures has reached this, a new child is not expected to live long, and takes a late snapshot
// only after its own start-ups have paid for one.
#define HOPELESS 4
// Arming costs more than the fork itself. After so many children have given up, only one in so many tries.
#define LONG_STREAK 32

struct output_piece {
  u32 fd, size;
};

static NOT_REWOUND struct start_up {
  enum { START_UP_OVER, START_UP_TIMED, START_UP_LAST, START_UP_SAVED } stage;
  u64 began, spent;
  uptr output_size, word_count;
  u8 output[MAX_OUTPUT] __attribute__((aligned(8)));
  struct covered_word {
    u64 *at, counts;
  } *words;
} *start_up;

void start_up_snapshot(void) {
  start_up = reserve_not_rewound(sizeof *start_up);
  start_up->words = reserve_not_rewound(2ul * block->options.map_size + PAGE);
  seen_files_snapshot();
  draws_snapshot();
  mailbox->history.input_waits = false;
}

bool start_up_adopt(void) {
  struct rewind_history *h = &mailbox->history;
  h->streak += h->streak >= LONG_STREAK;
  if (h->streak > LONG_STREAK && h->streak % LONG_STREAK)
    return false;
  h->failures -= h->failures > 0;
  return true;
}

static bool start_up_is_saved(void) { return start_up->stage == START_UP_SAVED; }
static bool start_up_is_under_way(void) {
  return start_up->stage == START_UP_TIMED || start_up->stage == START_UP_LAST;
}
bool start_up_has_printed(void) { return start_up->output_size; }

static void repeat_start_up(void) {
  for (const struct covered_word *w = start_up->words; w < start_up->words + start_up->word_count; w++)
    *w->at = w->counts;
  for (const u8 *at = start_up->output; at < start_up->output + start_up->output_size;) {
    const struct output_piece *piece = (const void *)at;
    SYS(write, piece->fd, piece + 1, piece->size);
    at += round_up(sizeof *piece + piece->size, sizeof *piece);
  }
}

void start_up_begin(void) {
  if (start_up_is_saved()) {
    repeat_start_up();
    clocks_resume();
    return;
  }
  start_up->stage = START_UP_OVER;
  if (!host.follows_spawns || !trap_is_armed() || block->late.refused || block->options.deferred ||
      block->options.delivery == DELIVERY_NONE || early.holds_input)
    return;
  const struct rewind_history *h = &mailbox->history;
  bool pays = start_up->spent + (h->failures < HOPELESS ? h->start_up_ns : 0) >= SNAPSHOT_NS;
  start_up->stage = pays ? START_UP_LAST : START_UP_TIMED;
  start_up->output_size = 0;
  start_up->began = block->run.started_at;
  seen_files_forget();
  draws_forget();
  if (pays)
    block->run.snapshot_done_at = start_up->began + 10 * h->start_up_ns + PATIENCE_NS;
}

// The input's clock starts now.
static void leave_start_up(u32 stage) {
  if (start_up->stage == START_UP_LAST)
    block->run.snapshot_done_at = block->run.started_at = now();
  start_up->stage = stage;
}

void start_up_end(u32 reason) {
  struct rewind_history *h = &mailbox->history;
  h->failures = reason ? smaller(h->failures + 2, 2ul * HOPELESS) : 0;
  h->streak = reason ? h->streak + (h->streak < LONG_STREAK) : 0;
  if (!start_up_is_saved())
    leave_start_up(START_UP_OVER);
  // Without a late snapshot, the input would itself have made the channel or mapping that it could not undo.
  else if (reason == GIVE_UP_DESCRIPTORS && channels_are_held())
    block->late.no_channels = true;
  else if (reason == GIVE_UP_MAPPING || reason == GIVE_UP_DESCRIPTORS || reason == GIVE_UP_FILES)
    block->late.refused = true;
}

bool start_up_stands(void) {
  return !start_up_is_saved() ||
         !(block->late.refused || seen_files_are_stale() || (block->late.no_channels && channels_are_held()));
}

// Expiry is tested after the wait, which may have been long.
void start_up_await_input(void) {
  struct rewind_history *h = &mailbox->history;
  if (h->input_waits)
    block->run.started_at = now();
  else
    await_input();
  h->input_waits = start_up_is_saved() && draws_have_expired();
  if (h->input_waits)
    SYS(exit_group, 0);
}

static bool note_output(const struct call *c) {
  const long *a = c->arguments;
  struct output_piece *piece = (void *)(start_up->output + start_up->output_size);
  if (((int)a[0] != 1 && (int)a[0] != 2) || (uptr)a[2] > MAX_OUTPUT || !readable(a[1]) ||
      start_up->output_size + sizeof *piece + a[2] > MAX_OUTPUT)
    return false;
  *piece = (struct output_piece){a[0], a[2]};
  copy_bytes(piece + 1, (const void *)a[1], a[2]);
  start_up->output_size += round_up(sizeof *piece + a[2], sizeof *piece);
  return true;
}

void start_up_save(void) {
  start_up->word_count = 0;
  for (u64 *at = (u64 *)edge_map; edge_map && at < (u64 *)(edge_map + block->options.map_size); at++)
    if (*at)
      start_up->words[start_up->word_count++] = (struct covered_word){at, *at};
  block->late.taken = true;
  draws_save(now() - start_up->began);
  leave_start_up(START_UP_SAVED);
}

bool start_up_ends_at(const struct call *c) {
  if (start_up_is_saved())
    seen_files_note_change(c);
  if (LIKELY(!start_up_is_under_way()))
    return false;
  if (may_precede_snapshot(c) || (c->number == SYS_write && note_output(c)))
    return false;
  // A harness has the input in memory, and a program that exits has nothing more to run. One that is starting itself
  // again holds the control block in a descriptor, which no rewind would bring back.
  if (c->number == SYS_exit_group || block->late.refused ||
      (start_up->stage == START_UP_LAST && SYS(fcntl, FD_BLOCK, F_GETFD) >= 0)) {
    leave_start_up(START_UP_OVER);
    return false;
  }
  start_up->spent += mailbox->history.start_up_ns = now() - start_up->began;
  // A new thread should first get to where it blocks, or that work would be repeated for each input. One of the threads
  // may take the snapshot meanwhile.
  if (start_up->stage == START_UP_LAST && threads_exist()) {
    threads_await_blocking();
    if (start_up->stage != START_UP_LAST)
      return start_up_ends_at(c);
  }
  if (start_up->stage == START_UP_LAST && !threads_exist())
    rewind_from_here_again();
  else if (start_up->stage != START_UP_LAST || !threads_freeze())
    leave_start_up(START_UP_OVER);
  if (start_up_is_saved())
    seen_files_note_change(c);
  return start_up_is_saved();
}

void start_up_meets(const struct call *c) {
  if (!trap_is_armed() || child_shares_memory || !start_up_is_under_way())
    return;
  bool taken = calls_lock();
  if (!trap_is_armed() || !start_up_ends_at(c))
    calls_unlock(taken);
}

void rewind_end_start_up(void) { start_up_meets(&(struct call){-1}); }
