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

static bool begins_with(const char *text, const char *start) { return strncmp(text, start, strlen(start)) == 0; }

static struct place start_of(const char *path, uptr offset) {
  static const struct {
    const char *name;
    enum owner owner;
  } owners[] = {
      {"memfd:sanshift-", OWNER_RUNTIME}, {"libc.so", OWNER_LIBC},         {"ld-linux", OWNER_LIBC},
      {"libm.so", OWNER_SUPPORT},         {"libstdc++.so", OWNER_SUPPORT}, {"libgcc_s.so", OWNER_SUPPORT},
  };
  if (!path)
    return (struct place){OWNER_LIBC, 0};
  const char *name = strrchr(path, '/') + 1;
  struct place p = {OWNER_PROGRAM, 0};
  for (uptr i = 0; i < COUNT_OF(owners); i++)
    if (begins_with(name, owners[i].name))
      p.owner = owners[i].owner;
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
    m.start = start_of(strchr(line, '/'), strtoul(at + sizeof " rwxp", 0, 16));
  }
  free(line);
  fclose(maps);
  return m;
}

struct place place_of(uptr pc) {
  if (__atomic_exchange_n(&outdated, false, __ATOMIC_RELAXED) || known_count == COUNT_OF(known))
    known_count = 0;
  struct file_mapping *m = known;
  while (m < known + known_count && !holds(m->range, pc))
    m++;
  if (m == known + known_count)
    known[known_count++] = find_mapping(pc);
  return (struct place){m->start.owner, m->start.id + pc - m->range.begin};
}
