// Finds the file behind a guest address. QEMU maps the guest's files as they are, so the host's list serves.
#include "emulator/plugin/plugin.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct file_mapping {
  struct range range;
  struct place start;
};

// QEMU translates under a lock, so only the flag is shared between threads.
static struct file_mapping known[1024];
static uptr known_count;
static bool outdated;

void modules_changed(void) { __atomic_store_n(&outdated, true, __ATOMIC_RELAXED); }

static u32 list_as_covered(const char *path) {
  u64 key = 1;
  for (const char *at = path; *at; at++)
    key = (key + *at) * 0x100000001b3 | 1;
  for (u32 i = 0; i < MAX_COVERED_FILES; i++) {
    struct covered_file *file = &block->covered_files[i];
    u64 found = 0;
    if (__atomic_compare_exchange_n(&file->key, &found, key, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED) ||
        found == key) {
      copy_text(file->path, sizeof file->path, path);
      return i + 1;
    }
  }
  fail("has more than 256 libraries, which is more than can be covered: load fewer");
}

static struct place start_of(const char *path, uptr offset) {
  static const struct {
    const char *name;
    enum owner owner;
  } owners[] = {
      {"memfd:sanshift-", OWNER_RUNTIME},
      {".sanshift-", OWNER_RUNTIME},
      {"libc.so", OWNER_LIBC},
      {"ld-linux", OWNER_LIBC},
      // Before glibc 2.34, files have other names than the loader asks for.
      {"libc-2.", OWNER_LIBC},
      {"ld-2.", OWNER_LIBC},
      {"libpthread.so", OWNER_LIBC},
      {"libpthread-2.", OWNER_LIBC},
      {"libdl.so", OWNER_LIBC},
      {"libdl-2.", OWNER_LIBC},
      {"libm-2.", OWNER_SUPPORT},
      {"libm.so", OWNER_SUPPORT},
      {"libstdc++.so", OWNER_SUPPORT},
      {"libgcc_s.so", OWNER_SUPPORT},
  };
  if (!path)
    return (struct place){OWNER_LIBC, .is_generated = true};
  const char *name = strrchr(path, '/') + 1;
  struct place p = {OWNER_PROGRAM, .offset = offset};
  for (uptr i = 0; i < COUNT_OF(owners); i++)
    if (starts_with(name, owners[i].name))
      p.owner = owners[i].owner;
  p.is_generated = p.owner == OWNER_PROGRAM &&
                   (starts_with(name, "memfd:") || starts_with(path, "/dev/") || starts_with(path, "/SYSV"));
  if (p.owner == OWNER_PROGRAM && block->guest.inspected)
    p.covered = list_as_covered(path);
  // What follows a blank says that the file was deleted.
  for (; *name > ' '; name++)
    p.id = (p.id + *name) * 0x100000001b3;
  p.id += offset;
  return p;
}

static struct file_mapping find_mapping(uptr pc) {
  FILE *maps = fopen("/proc/self/maps", "re");
  if (!maps)
    fail("cannot read /proc/self/maps: mount /proc, or raise ulimit -n");
  struct file_mapping m = {0};
  char *line = 0;
  for (size_t room = 0; !holds(m.range, pc) && getline(&line, &room, maps) > 0;) {
    char *at = line;
    m.range.begin = strtoul(at, &at, 16);
    m.range.end = strtoul(at + 1, &at, 16);
    line[strcspn(line, "\n")] = 0;
    if (holds(m.range, pc))
      m.start = start_of(strchr(line, '/'), strtoul(at + sizeof " rwxp", 0, 16));
  }
  free(line);
  fclose(maps);
  return holds(m.range, pc) ? m : (struct file_mapping){.start = start_of(0, 0)};
}

static bool in_static_libc(uptr pc) {
  const struct span *s = block->guest.libc;
  while (s < block->guest.libc + MAX_LIBC_SPANS - 1 && s->end && s->end <= pc)
    s++;
  return holds((struct range){s->begin, s->end}, pc);
}

struct place place_of(uptr pc) {
  bool reads_ahead = in_static_libc(pc);
  pc += GUEST_BASE;
  if (__atomic_exchange_n(&outdated, false, __ATOMIC_RELAXED) || known_count == COUNT_OF(known))
    known_count = 0;
  struct file_mapping *m = known;
  while (m < known + known_count && !holds(m->range, pc))
    m++;
  if (m == known + known_count)
    known[known_count++] = find_mapping(pc);
  struct place p = m->start;
  p.owner = reads_ahead ? OWNER_LIBC : p.owner;
  p.id += pc - m->range.begin;
  p.offset += pc - m->range.begin;
  return p;
}
