// The loaded files: their writable data, and the names by which rules know them.
#include "child/leaks/leaks.h"

#include <link.h>
#include <sys/auxv.h>

#define MAX_LOADED 4096

struct range loader_range;

// Counters are no pointers. A program without source has none.
extern u8 __sanshift_edges_begin[] __attribute__((weak)), __sanshift_edges_end[] __attribute__((weak));

static struct arena loaded_arena, data_arena;
static u64 loader_changes;

static void add_data(struct range r, struct range hole) {
  if (hole.begin < hole.end && hole.begin < r.end && r.begin < hole.end) {
    add_data((struct range){r.begin, hole.begin}, (struct range){0});
    r.begin = hole.end;
  }
  if (r.begin >= r.end)
    return;
  if (data_arena.next == data_arena.end)
    fail("has too many libraries to look for leaks: set detect_leaks=0");
  *(struct range *)data_arena.next = r;
  data_arena.next += sizeof r;
}

static u64 name_in_rule(const char *path) {
  u64 name = 0;
  for (; *path; path++)
    name = *path == '/' ? 0 : rule_step(name, (u8)*path);
  return name;
}

static int add_loaded(struct dl_phdr_info *info, size_t size, void *unused) {
  (void)size, (void)unused;
  struct loaded m = {{~0ul, 0}, info->dlpi_addr, name_in_rule(info->dlpi_name)};
  struct range constant = {0}, edges = {(uptr)__sanshift_edges_begin, (uptr)__sanshift_edges_end};
  const ElfW(Phdr) *first = info->dlpi_phdr, *end = first + info->dlpi_phnum;
  for (const ElfW(Phdr) *p = first; p < end; p++)
    if (p->p_type == PT_GNU_RELRO)
      constant = (struct range){m.bias + p->p_vaddr, m.bias + p->p_vaddr + p->p_memsz};
  for (const ElfW(Phdr) *p = first; p < end; p++) {
    struct range r = {m.bias + p->p_vaddr, m.bias + p->p_vaddr + p->p_memsz};
    if (p->p_type != PT_LOAD)
      continue;
    m.whole = (struct range){smaller(m.whole.begin, r.begin), larger(m.whole.end, r.end)};
    if (p->p_flags & PF_W)
      add_data((struct range){holds(constant, r.begin) ? constant.end : r.begin, r.end}, edges);
  }
  if (m.bias && m.bias == getauxval(AT_BASE))
    loader_range = m.whole;
  if (loaded_arena.next < loaded_arena.end) {
    *(struct loaded *)loaded_arena.next = m;
    loaded_arena.next += sizeof m;
  }
  return 0;
}

static int count_changes(struct dl_phdr_info *info, size_t size, void *changes) {
  (void)size;
  *(u64 *)changes = info->dlpi_adds + info->dlpi_subs;
  return 1;
}

bool modules_refresh(void) {
  u64 changes = 0;
  dl_iterate_phdr(count_changes, &changes);
  if (changes == loader_changes)
    return false;
  if (!loader_changes) {
    arena_start(&loaded_arena, MAX_LOADED * sizeof(struct loaded));
    arena_start(&data_arena, 2ul * MAX_LOADED * sizeof(struct range));
  }
  loader_changes = changes;
  loaded_arena.next = loaded_arena.begin;
  data_arena.next = data_arena.begin;
  dl_iterate_phdr(add_loaded, 0);
  return true;
}

const struct loaded *module_around(uptr address) {
  for (const struct loaded *m = (void *)loaded_arena.begin; (uptr)m < loaded_arena.next; m++)
    if (holds(m->whole, address))
      return m;
  return 0;
}

void globals_within(struct range bounds, void (*visit)(struct range)) {
  for (const struct range *r = (void *)data_arena.begin; (uptr)r < data_arena.next; r++)
    if (r->begin < bounds.end && bounds.begin < r->end)
      visit((struct range){larger(r->begin, bounds.begin), smaller(r->end, bounds.end)});
}
