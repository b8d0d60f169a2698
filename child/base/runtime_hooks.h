// What the fork server needs of a runtime: of ours, or of a stock sanitizer's.
#pragma once

#include "child/abi/types.h"

void runtime_start_with_libc(void);
// Calls it on the main stack, which may not be the kernel's.
int runtime_call_main(int (*main)(int, char **, char **), int argc, char **argv, char **envp);
// Called once, when the program is about to see its first input.
void runtime_snapshot(void);
void runtime_begin_input(void);
// A round of a harness's loop is over. The program's registers have been pushed, and its stack is live from there up.
void runtime_end_round(uptr pushed, bool last);
// main has returned to the frame at this address.
void runtime_leave_main(uptr frame);
// A library is about to be loaded that will call libc and the C++ library past our replacements.
void runtime_allow_deep_binding(void);

// And what a runtime tells the fork server.
void before_thread(void);
