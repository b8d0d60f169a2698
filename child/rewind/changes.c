// Notes whether an input has changed files, so that the parent is asked to undo only those inputs that have.
#include "child/rewind/files.h"
#include "child/rewind/process.h"

#include <fcntl.h>

static struct {
  bool by_call, by_mapping;
} file_changes;

u32 changed_paths(const struct call *c) {
  if (!is_open_call(c))
    return traits_of(c) / CHANGES(0) % 16;
  int path = c->number == SYS_openat;
  return c->arguments[path + 1] & WRITING ? 1u << path : 0;
}

// The last argument with a path that the call changes. It is -1 if the call changes no file, or names it by a
// descriptor.
static int changed_path(const struct call *c) {
  u32 paths = changed_paths(c);
  return paths ? 31 - __builtin_clz(paths) : -1;
}

// Writing needs no mention: its descriptor comes from an open that counts, or from a snapshot that always asks.
static bool changes_by_descriptor(const struct call *c) {
  return c->number == SYS_fchmod || c->number == SYS_fchown || c->number == SYS_fsetxattr || c->number == SYS_bind;
}

static const char *text_at(long address) {
  return address && readable(round_down(address, sizeof address)) ? (const char *)address : "";
}

// The parent knows for certain.
static bool may_be_profile(const char *name) { return *text_after(name, ".prof") || *text_after(name, ".gcd"); }

long changes_around(const struct call *c, long (*make)(const struct call *)) {
  int path = changed_path(c);
  if (LIKELY(path < 0)) {
    file_changes.by_call |= changes_by_descriptor(c);
    file_changes.by_mapping |= c->number == SYS_mmap && (c->arguments[3] & MAP_SHARED);
    return make(c);
  }
  // Many programs that write no file open /dev/null.
  const char *name = text_at(c->arguments[path]);
  bool is_null = is_open_call(c) && same_text(name, "/dev/null");
  struct call own = *c;
  if (is_null || (is_open_call(c) && mailbox->files.opens_freely && !may_be_profile(name)))
    own.arguments[path + 2] = OWN_OPEN | (c->arguments[path + 2] & 07777);
  file_changes.by_call |= !is_null;
  long result = make(&own);
  if ((result == -EROFS || result == -EOVERFLOW || result == -ENOSPC) && !block->refusal.error) {
    copy_text(block->refusal.path, sizeof block->refusal.path, name);
    block->refusal.error = (int)-result;
  }
  return result;
}

u32 rewind_take_file_changes(void) {
  bool by_call = file_changes.by_call;
  file_changes.by_call = false;
  if (!trap_is_armed() || children_may_live())
    return FILES_UNKNOWN;
  return !by_call ? FILES_UNCHANGED : file_changes.by_mapping ? FILES_UNKNOWN : FILES_CHANGED;
}
