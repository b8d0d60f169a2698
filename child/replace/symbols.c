// Finds a symbol in the libraries that the process began with. dlsym will not do for a function's first call, which may
// come at any time: it takes the loader's lock, allocates, and frees the text that dlerror has returned. Before glibc
// 2.36 it also gives the oldest version of a function, such as the realpath that takes no null.
#include "child/replace/replace.h"

#include <link.h>
#include <sys/auxv.h>

#define NOT_DEFAULT 0x8000

// Later libraries may be unloaded under a search.
static const struct link_map *last_at_start;

static const void *table_of(const struct link_map *library, long tag) {
  for (const ElfW(Dyn) *entry = library->l_ld; entry && entry->d_tag != DT_NULL; entry++)
    if (entry->d_tag == tag) // the loader has added the library's address to only some
      return (const void *)(entry->d_un.d_ptr + (entry->d_un.d_ptr < library->l_addr ? library->l_addr : 0));
  return 0;
}

struct symbol_search {
  const char *name;
  u32 gnu_hash, elf_hash;
  // A library keeps a withdrawn function, such as __xstat, in old versions only.
  struct definition {
    const ElfW(Sym) * symbol;
    uptr base;
  } current, withdrawn;
};

static void consider_symbol(struct symbol_search *s, const struct link_map *library, u32 index) {
  const ElfW(Sym) *symbol = (const ElfW(Sym) *)table_of(library, DT_SYMTAB) + index;
  if (symbol->st_shndx == SHN_UNDEF || !same_text(table_of(library, DT_STRTAB) + symbol->st_name, s->name))
    return;
  const u16 *versions = table_of(library, DT_VERSYM);
  *(versions && (versions[index] & NOT_DEFAULT) ? &s->withdrawn : &s->current) =
      (struct definition){symbol, library->l_addr};
}

static void search_library(struct symbol_search *s, const struct link_map *library) {
  const u32 *table = table_of(library, DT_GNU_HASH);
  if (table && table[0]) {
    const u32 *buckets = table + 4 + table[2] * (sizeof(uptr) / sizeof(u32)), *chain = buckets + table[0] - table[1];
    for (u32 i = buckets[s->gnu_hash % table[0]]; i; i = chain[i] & 1 ? 0 : i + 1)
      if ((chain[i] | 1) == (s->gnu_hash | 1))
        consider_symbol(s, library, i);
  } else if ((table = table_of(library, DT_HASH)) && table[0]) {
    const u32 *buckets = table + 2, *chain = buckets + table[0];
    for (u32 i = buckets[s->elf_hash % table[0]]; i; i = chain[i])
      consider_symbol(s, library, i);
  }
}

static void *address_of_definition(struct definition d) {
  if (!d.symbol)
    return 0;
  void *address = (void *)(d.base + d.symbol->st_value);
  bool chooses = ELF64_ST_TYPE(d.symbol->st_info) == STT_GNU_IFUNC;
  return chooses ? ((void *(*)(uptr))address)(getauxval(AT_HWCAP)) : address;
}

void *next_definition(const char *name) {
  struct symbol_search s = {name, 5381};
  for (const u8 *at = (const u8 *)name; *at; at++) {
    s.gnu_hash = s.gnu_hash * 33 + *at;
    s.elf_hash = (s.elf_hash << 4) + *at;
    s.elf_hash = (s.elf_hash ^ (s.elf_hash >> 24 & 0xf0)) & 0xfffffff;
  }
  bool is_after_us = false;
  for (const struct link_map *library = _r_debug.r_map; library && !s.current.symbol; library = library->l_next) {
    // The vDSO has libc's names, for functions that set no errno.
    if (is_after_us && !starts_with(library->l_name, "linux-vdso."))
      search_library(&s, library);
    is_after_us |= library->l_ld == _DYNAMIC;
    if (library == last_at_start)
      break;
  }
  return address_of_definition(s.current.symbol ? s.current : s.withdrawn);
}

void symbols_start(void) {
  for (const struct link_map *library = _r_debug.r_map; library; library = library->l_next)
    last_at_start = library;
}
