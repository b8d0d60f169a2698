// Where the program's stacks are. The main one moves into the window: the low addresses that have a small shadow.
#pragma once

#include "child/base/base.h"

// For the first thread, thread_stack is the one that the kernel made, and window_stack the one that main runs on.
extern THREAD_LOCAL struct range thread_stack;
extern struct range window_stack;
// As in ASan's reports: 0 for the first thread, and then in the order of pthread_create.
extern THREAD_LOCAL u32 thread_number;

void stacks_start(void);
int call_main_in_window(int (*main)(int, char **, char **), int argc, char **argv, char **envp);
// Notes the stack of a fibre, or of signal handlers.
void remember_fibre(uptr begin, uptr size);
// The stack that holds the address, or an empty range.
struct range stack_around(uptr address);
