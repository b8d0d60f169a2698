// The program's own path, by which it finds its data and its plugins.
#include "child/identity/hooks.h"
#include "child/identity/identity.h"
#include "child/replace/hooks.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/prctl.h>
#include <unistd.h>

char own_folder[4096];
static char own_path[sizeof own_folder];

static const char *after_last_slash(const char *path) {
  const char *name = path;
  for (; path && *path; path++)
    if (*path == '/')
      name = path + 1;
  return name;
}

static void set_executable_in_vector(char **argv) {
  for (int nulls = 0; nulls < 2; argv++)
    nulls += !*argv;
  for (ElfW(auxv_t) *entry = (ElfW(auxv_t) *)argv; entry->a_type != AT_NULL; entry++)
    if (entry->a_type == AT_EXECFN)
      entry->a_un.a_val = (uptr)own_path;
}

void name_start(char **argv) {
  SYS(prctl, PR_SET_NAME, after_last_slash(argv[0]));
  if (SYS(readlink, own_paths()->program, own_path, sizeof own_path - 1) <= 0)
    return;
  copy_bytes(own_folder, own_path, after_last_slash(own_path) - own_path);
  set_executable_in_vector(argv);
}

bool is_own_link(const char *path) {
  if (!path || !starts_with(path, "/proc/"))
    return false;
  if (same_text(path, "/proc/self/exe") || same_text(path, "/proc/thread-self/exe"))
    return true;
  long pid = 0;
  for (path += sizeof "/proc/" - 1; *path >= '0' && *path <= '9' && pid < 1 << 24; path++)
    pid = pid * 10 + *path - '0';
  return same_text(path, "/exe") && pid == SYS(getpid, 0);
}

const char *own_name(const char *path) {
  // That link names a descriptor of the parent's, so it breaks when a daemon outlives the parent.
  bool known = *own_path && is_own_link(path) && SYS(access, own_paths()->program, F_OK) == 0;
  return known ? (const char *)own_paths()->program : path;
}

static const char *with_origin(const char *path) {
  static THREAD_LOCAL u8 whole[sizeof own_folder];
  const char *token = starts_with(path, "$ORIGIN/") ? "$ORIGIN/" : "${ORIGIN}/";
  if (!starts_with(path, token))
    return path;
  u8 *end = copy_text(whole, sizeof whole, own_folder);
  copy_text(end, whole + sizeof whole - end, path + text_size(token));
  return (const char *)whole;
}

extern char __ehdr_start[] __attribute__((weak)), _end[] __attribute__((weak));

REPLACE(void *, dlopen, (const char *path, int flags)) {
  check_library_path(path);
  struct range image = {(uptr)__ehdr_start, (uptr)_end};
  if (path && *own_folder && holds(image, (uptr)__builtin_return_address(0)))
    path = with_origin(path);
  if (flags & RTLD_DEEPBIND)
    runtime_allow_deep_binding();
  // The loader searches the folders of whoever calls it.
  __attribute__((musttail)) return REAL(dlopen)(path, flags);
}
