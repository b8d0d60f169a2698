// The fork server inside a variant: the template, and its workers.
#pragma once

#include "child/base/base.h"
#include "child/base/runtime_hooks.h"

#include <sys/resource.h>

// template.c
extern bool serving;
// Turns this process into a template, if the parent wants one. It returns in
// each worker, with an input in place.
void serve(void);

// exchange.c: requests and answers.
void await_request(void);
void await_input(void);
bool input_is_open(void);
void answer(int status);
void finish_request(u32 stop);
// Notes what a worker has used. Its peak RSS may put the execution out of memory.
void note_usage(const struct rusage *usage);

// edges.c
extern u8 *edge_map;
void edges_attach(void);
// Sends further coverage nowhere, until edges_resume.
void edges_detach(void);
void edges_resume(void);

// code.c
void code_hand_down(void);

// input.c
struct input {
  u32 size;
  u8 bytes[];
};
extern const struct input *input;
void input_start(void);
INLINE uptr input_size(void) { return smaller(input->size, block->options.input_limit); }
// Writes the input to the file from which the program reads it.
void input_write(void);
// Readies the process for the input that has just arrived.
void input_begin(void);

// harness.c
void harness_start(void);
void harness_begin_input(void);

// rewind.c, or no_rewind.c in a stock sanitizer's variant.
void rewind_reserve(void);
// Takes the snapshot, and calls become_worker. Returns for each input.
void rewind_from_here(void (*become_worker)(void));
// Whether the input can stay in memory until the program needs a real file.
bool rewind_takes_input(void);
