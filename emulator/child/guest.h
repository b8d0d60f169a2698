// What the files of the preloaded library offer one another.
#pragma once

#include "child/libc/libc.h"
#include "child/server/server.h"

#include <signal.h>

// redirect.c
// Puts our functions in the place of the program's, which was loaded so far from the addresses in its file.
void redirect_functions(uptr bias);
// False unless the trap is that of a function which had no room for a jump.
bool resume_redirected(ucontext_t *context);

// traps.c
void traps_install(void);

// static.c. The first returns the program's bias.
uptr static_load(void);
main_function static_main;
