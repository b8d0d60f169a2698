// What the fork server needs of a runtime: of ours, or of a stock sanitizer's.
#pragma once

void runtime_start_with_libc(void);
int runtime_call_main(int (*main)(int, char **, char **), int argc, char **argv, char **envp);
// Called once, when the program is about to see its first input.
void runtime_seal(void);
void runtime_begin_input(void);

// And what a runtime tells the fork server.
void before_thread(void);
