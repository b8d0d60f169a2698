// The fork server inside a variant: the template, and its children.
#pragma once

#include "child/server/hooks.h"

#include <sys/resource.h>
#include <time.h>

// template.c
extern bool serving;
// Turns this process into a template, if the parent wants one. It returns in
// each child, with an input in place.
void serve(void);

// start.c
main_function __sanshift_main;

// exchange.c: requests and answers.
// The fuzzer's coverage map, or null.
extern NOT_REWOUND u8 *edge_map;
_Noreturn void leave_with_parent(void);
void await_doorbell(void);
void await_request(void);
void await_input(void);
bool input_is_open(void);
void answer(int status);
void finish_request(u32 stop);
// Notes a child's page faults and peak RSS. If that is over the limit, the run ends as out of memory.
void note_usage(const struct rusage *usage);

// lease.c: inputs that come straight from the fuzzer.
// False if the lease has ended instead, as when the fuzzer has gone.
bool lease_take_request(void);
bool lease_has_request(void);
// Answers the fuzzer, unless the request is the parent's to answer.
bool lease_answer(int status);

// orphans.c: the processes that a child has forked, and left running. The first function makes the template their
// subreaper, and returns whether the program has helpers: children from before the snapshot.
bool orphans_adopt(void);
// Helpers live on, unless they are asked for.
void orphans_kill(bool helpers_too);

// files.c
// Takes a FILES_* request and what is known of changes, and gives the parent's reply. With nothing to ask, that is yes.
bool files_ask(u32 ask, u32 changes);

// early.c
extern struct early {
  // Something from before the snapshot can reach the input file, which therefore has to be real.
  bool holds_input;
  // FD_STDIN stays on that file, should its path come to name another.
  bool keeps_input_file;
  // The program has subprocesses from before the snapshot.
  bool has_helpers;
  // The program has descriptors among ours.
  bool has_high_descriptors;
} early;
void early_survey(bool has_helpers);
// For a late snapshot.
void early_note_positions(void);
void early_seek_back(void);

// input.c
struct input {
  u32 size;
  u8 bytes[];
};
extern NOT_REWOUND const struct input *input;
void input_start(void);
INLINE uptr input_size(void) { return smaller(input->size, block->options.input_limit); }
// A server's stdin stays empty.
INLINE bool input_has_file(void) {
  return block->options.delivery == DELIVERY_FILE ||
         (block->options.delivery == DELIVERY_STDIN && !*block->socket.name);
}
// Writes the input to the file from which the program reads it.
void input_write(void);
// Readies the process for the input that has just arrived.
void input_begin(void);

// loop.c: the record of the inputs that a harness's loop has run.
void loop_record_attach(void);
void loop_record_clear(void);
// These two are about the current input.
bool loop_record_has_room(void);
void loop_record_input(void);

#define SECOND 1000000000ull
INLINE u64 in_nanoseconds(struct timespec time) { return time.tv_sec * SECOND + time.tv_nsec; }
