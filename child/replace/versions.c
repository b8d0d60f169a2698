// Before glibc 2.36, dlsym(RTLD_NEXT) gives the oldest version of a function, such as
// the realpath that takes no null. The default one has to be asked for by its version's name.
#include "child/replace/replace.h"

#include <dlfcn.h>
#include <link.h>

#define NOT_DEFAULT 0x8000

static const void *table_of(const struct link_map *library, long tag) {
  for (const ElfW(Dyn) *entry = library->l_ld; entry && entry->d_tag != DT_NULL; entry++)
    if (entry->d_tag == tag) // the loader has added the library's address to only some
      return (const void *)(entry->d_un.d_ptr + (entry->d_un.d_ptr < library->l_addr ? library->l_addr : 0));
  return 0;
}

// Gives the index of the default version, if the address is that of another in this library.
static u32 better_version(const struct link_map *library, const char *name, uptr address) {
  const u32 *table = table_of(library, DT_GNU_HASH);
  const u16 *versions = table_of(library, DT_VERSYM);
  if (!table || !versions)
    return 0;
  u32 hash = 5381, better = 0;
  for (const char *at = name; *at; at++)
    hash = hash * 33 + *at;
  const u32 *buckets = table + 4 + table[2] * (sizeof(uptr) / sizeof(u32)), *chain = buckets + table[0] - table[1];
  const ElfW(Sym) *symbols = table_of(library, DT_SYMTAB);
  const char *names = table_of(library, DT_STRTAB);
  bool is_old = false;
  for (u32 i = buckets[hash % table[0]]; i; i = chain[i] & 1 ? 0 : i + 1) {
    if (!same_text(names + symbols[i].st_name, name))
      continue;
    if (versions[i] & NOT_DEFAULT)
      is_old |= library->l_addr + symbols[i].st_value == address;
    else
      better = versions[i];
  }
  return is_old ? better : 0;
}

static const char *version_name(const struct link_map *library, u32 index) {
  const ElfW(Verdef) *version = table_of(library, DT_VERDEF);
  while (version->vd_ndx != index && version->vd_next)
    version = (const void *)version + version->vd_next;
  const ElfW(Verdaux) *first = (const void *)version + version->vd_aux;
  return (const char *)table_of(library, DT_STRTAB) + first->vda_name;
}

void *next_default(const char *name) {
  void *function = dlsym(RTLD_NEXT, name);
  for (const struct link_map *library = _r_debug.r_map; function && library; library = library->l_next) {
    u32 better = library->l_addr <= (uptr)function ? better_version(library, name, (uptr)function) : 0;
    if (better)
      return dlvsym(RTLD_NEXT, name, version_name(library, better));
  }
  return function;
}
