#include "child/identity/identity.h"

#include <link.h>

extern char **environ;
char *extra_variables[MAX_EXTRA_ENV];

static void drop_variable(char **list, const char *variable) {
  while (*list && *list != variable)
    list++;
  for (; *list; list++)
    list[0] = list[1];
}

void environment_start(char **envp) {
  char **end = envp + list_length(envp);
  uptr count = smaller(smaller(end - envp, mailbox->extra_env), MAX_EXTRA_ENV);
  char **first = end - count;
  for (uptr i = 0; i < count; i++) {
    extra_variables[i] = first[i];
    // A library's constructor may have had libc copy the list.
    if (environ && environ != envp)
      drop_variable(environ, first[i]);
  }
  *first = 0;
  // The auxiliary vector is found by walking past that null, so the gap becomes its first entries.
  for (uptr i = 1; i < count; i += 2)
    *(ElfW(auxv_t) *)(first + i) = (ElfW(auxv_t)){AT_IGNORE};
}
