// A program that starts itself again goes on as the same variant, so that the
// new process is checked, and its coverage and findings reach the same parent.
#include "child/identity/identity.h"
#include "child/replace/hooks.h"

#include <fcntl.h>
#include <stdarg.h>
#include <sys/stat.h>

#define OWN_LINK "/proc/self/exe"
#define LIBRARY_PATH "LD_LIBRARY_PATH="

extern char **environ;

static bool same_file(const void *a, const void *b) {
  struct stat first = {0}, second = {0};
  return SYS(stat, a, &first) == 0 && SYS(stat, b, &second) == 0 && same_inode(&first, &second);
}

// Leaves the control block where the next image will look, if that is to be this program.
static bool hand_over(const char *path, bool in_this_process) {
  const struct paths *links = own_paths();
  if (!*own_folder || SYS(fcntl, FD_BLOCK, F_GETFD) >= 0 ||
      !(is_own_link(path) || same_file(path, links->program) || same_file(path, links->bundle)))
    return false;
  long fd = SYS(open, links->block, O_RDWR | O_CLOEXEC);
  bool may_serve = in_this_process && SYS(getpid, 0) == template_to_be;
  bool done = SYS(lseek, fd, block_offset(may_serve), 0) > 0 && SYS(dup3, fd, FD_BLOCK, 0) == FD_BLOCK;
  SYS(close, fd);
  return done;
}

typedef int starter(const char *path, char *const envp[], void *rest);

static int start_image(starter *start, const char *path, char *const envp[], void *rest, bool in_this_process) {
  if (!hand_over(path, in_this_process))
    return start(path, envp, rest);
  uptr count = list_length(envp);
  char *longer[count + MAX_EXTRA_ENV + 1];
  const char *own_folders = "";
  for (uptr i = 0; i < count; i++)
    if (starts_with(longer[i] = envp[i], LIBRARY_PATH))
      own_folders = envp[i] + sizeof LIBRARY_PATH - 1;
  // Programs often restart themselves to set LD_LIBRARY_PATH. Ours would hide theirs, so the two are joined.
  u8 joined[KIB(16)], *end = joined + sizeof joined;
  for (uptr i = 0; i < MAX_EXTRA_ENV; i++) {
    char *extra = longer[count + i] = extra_variables[i];
    if (extra && *own_folders && starts_with(extra, LIBRARY_PATH)) {
      u8 *at = copy_text(joined, sizeof joined - 1, extra);
      *at++ = ':';
      copy_text(at, end - at, own_folders);
      longer[count + i] = (char *)joined;
    }
  }
  longer[count + MAX_EXTRA_ENV] = 0;
  int result = start(OWN_LINK, longer, rest);
  SYS(close, FD_BLOCK);
  return result;
}

#define EXECUTES(name)                                                                                                 \
  static starter start_by_##name;                                                                                      \
  REPLACE(int, name, (const char *path, char *const argv[], char *const envp[])) {                                     \
    return start_image(start_by_##name, path, envp, (void *)argv, true);                                               \
  }                                                                                                                    \
  static int start_by_##name(const char *path, char *const envp[], void *argv) { return REAL(name)(path, argv, envp); }
EXECUTES(execve)
EXECUTES(execvpe)

// libc's execv and execvp would call its execve directly, and bypass ours.
DEFINE(int, execv, (const char *path, char *const argv[])) {
  return start_image(start_by_execve, path, environ, (void *)argv, true);
}
DEFINE(int, execvp, (const char *path, char *const argv[])) {
  return start_image(start_by_execvpe, path, environ, (void *)argv, true);
}

static int start_listed(starter *start, const char *path, const char *first, va_list rest, bool has_environment) {
  va_list counted;
  va_copy(counted, rest);
  uptr count = 1;
  for (const char *word = first; word; count++)
    word = va_arg(counted, const char *);
  va_end(counted);
  const char *argv[count];
  for (uptr i = 0; i < count; i++)
    argv[i] = i ? va_arg(rest, const char *) : first;
  return start_image(start, path, has_environment ? va_arg(rest, char **) : environ, argv, true);
}

#define LISTS(name, start, has_environment)                                                                            \
  DEFINE(int, name, (const char *path, const char *first, ...)) {                                                      \
    va_list rest;                                                                                                      \
    va_start(rest, first);                                                                                             \
    int result = start_listed(start, path, first, rest, has_environment);                                              \
    va_end(rest);                                                                                                      \
    return result;                                                                                                     \
  }
LISTS(execl, start_by_execve, false)
LISTS(execle, start_by_execve, true)
LISTS(execlp, start_by_execvpe, false)

struct spawning {
  int *pid;
  const void *actions, *attributes;
  char *const *argv;
};

#define SPAWNS(name)                                                                                                   \
  static starter start_by_##name;                                                                                      \
  REPLACE(int, name,                                                                                                   \
          (int *pid, const char *path, const void *actions, const void *attributes, char *const argv[],                \
           char *const envp[])) {                                                                                      \
    check_spawn(#name, pid, path, argv, envp);                                                                         \
    return start_image(start_by_##name, path, envp, &(struct spawning){pid, actions, attributes, argv}, false);        \
  }                                                                                                                    \
  static int start_by_##name(const char *path, char *const envp[], void *rest) {                                       \
    const struct spawning *s = rest;                                                                                   \
    return REAL(name)(s->pid, path, s->actions, s->attributes, s->argv, envp);                                         \
  }
SPAWNS(posix_spawn)
SPAWNS(posix_spawnp)
