// Saving and restoring descriptors, and serving the input file. rewind.c says when each step comes.
#pragma once

#include "child/rewind/calls.h"

#include <fcntl.h>

// descriptors.c
void descriptors_snapshot(void);
bool descriptor_is_open(long fd);
// The same, but it asks the kernel before it says no, and notes a descriptor that it learns of.
bool descriptor_exists(long fd);
// It is open, and that number was at the snapshot too.
bool descriptor_is_inherited(long fd);
// It is open, on something that the snapshot did not have there.
bool descriptor_is_new(long fd);
// It writes to /dev/null.
bool descriptor_is_null(long fd);
int lowest_free_descriptor(int from);
// Takes the result of a call that makes a descriptor, and returns it.
long descriptor_opened(long result);
// Makes a call that may open any number of descriptors, and need not return them.
long perform_opening(const struct call *c);
// getdents64, which hides our own descriptors in /proc/self/fd.
long list_folder(const struct call *c);
long descriptors_call(const struct call *c);
// Closes the backups that would keep a closed descriptor's pipe or socket open.
void descriptors_make_real(void);
// With `unknown`, a thread may have been ended before it could note a new one.
void descriptors_undo(bool unknown);

// memory_file.c: the input, served without the kernel.
void memory_file_snapshot(void);
void memory_file_begin(void);
long memory_file_call(const struct call *c);
bool memory_file_owns(long fd);
bool names_input(long path);
// Writes the file, and opens real descriptors on it.
void memory_file_make_real(void);
void memory_file_undo(void);

// changes.c
#define WRITING (O_WRONLY | O_RDWR | O_CREAT | O_TRUNC)
INLINE bool is_open_call(const struct call *c) { return c->number == SYS_open || c->number == SYS_openat; }
// Has a bit for each argument that is the path of a file which the call changes.
u32 changed_paths(const struct call *c);
// Has the function make the call, and notes what that does to files.
long changes_around(const struct call *c, long (*make)(const struct call *));

// channels.c: the pipes, sockets, and epoll and eventfd descriptors that a late snapshot holds.
// Any other file is plain: reading it consumes nothing.
INLINE bool is_plain_file(const struct stat *file) {
  return S_ISREG(file->st_mode) || S_ISDIR(file->st_mode) || S_ISCHR(file->st_mode);
}
void channels_snapshot(void);
// Whether the call is about channels, and may come before a late snapshot.
bool channels_may_precede(const struct call *c);
// Called just before a late snapshot, with all other threads stopped. False if data waits in one.
bool channels_hold(void);
bool channels_are_held(void);
// Called before each system call.
bool channels_can_undo(const struct call *c, enum effect effect);
// Drains them. False if one is still not as the snapshot had it.
bool channels_undo(void);
