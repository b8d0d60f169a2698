// What the process looks like from inside. A variant runs from a nameless file, with
// variables that the parent has added, and the program is to notice neither.
#pragma once

#include "child/replace/replace.h"

// environment.c
// Takes the parent's variables out of the vectors that the kernel has made.
void environment_start(char **envp);
// They are for the loader and a stock sanitizer.
extern char *extra_variables[MAX_EXTRA_ENV];

// name.c
INLINE const struct paths *own_paths(void) { return &block->paths[mailbox - block->mailboxes]; }
void name_start(char **argv);
// Whether a path is the kernel's link to this process's executable.
bool is_own_link(const char *path);
// Gives another link in the place of that one, which leads to the program's file.
const char *own_name(const char *path);
// The folder of that file, with its slash. It is empty if the parent has named none.
extern char own_folder[4096];
