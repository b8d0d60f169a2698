// The calls that tell the program its own name. In our runtimes they stand in libc.def.
#include "child/identity/identity.h"

#define NAMES(type, name, parameters, ...)                                                                             \
  REPLACE(type, name, parameters) {                                                                                    \
    path = own_name(path);                                                                                             \
    return REAL(name)(__VA_ARGS__);                                                                                    \
  }
NAMES(long, readlink, (const char *path, char *to, uptr n), path, to, n)
NAMES(long, __readlink_chk, (const char *path, char *to, uptr n, uptr room), path, to, n, room)
NAMES(long, readlinkat, (int fd, const char *path, char *to, uptr n), fd, path, to, n)
NAMES(long, __readlinkat_chk, (int fd, const char *path, char *to, uptr n, uptr room), fd, path, to, n, room)
NAMES(char *, realpath, (const char *path, char *to), path, to)
NAMES(char *, __realpath_chk, (const char *path, char *to, uptr room), path, to, room)
NAMES(char *, canonicalize_file_name, (const char *path), path)
