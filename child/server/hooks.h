// What the fork server needs from above.
#pragma once

#include "child/base/base.h"

// The program's own main. The start files call __sanshift_main in its place.
typedef int main_function(int argc, char **argv, char **envp);
main_function program_main __asm__("main");
// Writes to this byte of a 16-byte block, to show that the variant checks accesses.
void __sanshift_self_test(unsigned index);

// The sanitizer's runtime: child/start and child/leaks define these for ours, and child/stock for LLVM's.
void runtime_start_with_libc(void);
// Calls it on the main stack, which may not be the kernel's.
int runtime_call_main(main_function *main, int argc, char **argv, char **envp);
// Called once, when the program is about to see its first input.
void runtime_snapshot(void);
void runtime_begin_input(void);
// A round of a harness's loop is over. The program's registers lie at `pushed`, and its stack is live from there up.
void runtime_end_round(uptr pushed, bool last);
// main has returned to the frame at this address.
void runtime_leave_main(uptr frame);

// The program's entry, coverage and code: child/program defines these, or else emulator/child.
// What libc is to call in the place of the function that the start files name.
main_function *entry_for(main_function *main);
void edges_attach(void);
// Sends further coverage nowhere, until edges_resume.
void edges_detach(void);
void edges_resume(void);
// Called in the template, to save children the page faults or translations of their first use of code.
void code_warm_up(void);
void harness_start(void);
void harness_begin_input(void);

// child/network defines these.
void network_start(void);
void network_snapshot(void);
void network_begin_input(void);

// Rewinding: child/rewind and the system-call trap define these, or else child/stock/no_rewind.c.
// The kernel's monotonic nanoseconds, whatever the program is told after a late snapshot.
u64 now(void);
// Called before anything else is mapped.
void rewind_reserve(void);
// Takes the snapshot, and calls become_child. Returns for each input.
void rewind_from_here(void (*become_child)(void));
// The input is about to be used without a system call, so a late snapshot has to be taken here or never.
void rewind_end_start_up(void);
// Whether the input can stay in memory until the program needs a real file.
bool rewind_takes_input(void);
// What is known of changes to files since the last call.
u32 rewind_take_file_changes(void);
