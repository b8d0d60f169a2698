// Asks the parent about the template's private files. internal/run/sandbox/README.md has the design.
#include "child/server/server.h"

bool files_ask(u32 ask, u32 changes) {
  struct private_files *files = &mailbox->files;
  static bool differs;
  if (differs || early.has_helpers)
    changes = FILES_UNKNOWN;
  if (!files->are_on || (changes == FILES_UNCHANGED && !files->always_ask))
    return true;
  files->changes = changes;
  __atomic_store_n(&files->ask, ask, __ATOMIC_SEQ_CST);
  SYS(write, FD_REPLY, "", 1);
  while (__atomic_load_n(&files->ask, __ATOMIC_ACQUIRE) == ask)
    await_doorbell();
  // What a comparison has found is still to be undone.
  differs = ask == FILES_COMPARE && files->ask == FILES_NO;
  return files->ask == FILES_YES;
}
