// Saves forked children the page faults of running code.
//
// A fork copies no page tables of a file's mapping, unless that has been written to, and each child then faults the
// code in again. One write changes that, and copying the entries is cheaper.
#include "child/server/hooks.h"

#include <link.h>

// Past this size, a child runs too little of the code for the copy to pay.
#define MAX_INHERITED MIB(4)

static bool ends_with(const char *text, const char *end) {
  while (*text && !same_text(text, end))
    text++;
  return *text;
}

static int warm_up(struct dl_phdr_info *module, size_t size, void *unused) {
  (void)size, (void)unused;
  const char *name = module->dlpi_name;
  if (*name && !ends_with(name, "/libc.so.6") && !ends_with(name, "/" LOADER_NAME))
    return 0;
  for (const ElfW(Phdr) *p = module->dlpi_phdr; p < module->dlpi_phdr + module->dlpi_phnum; p++) {
    if (p->p_type != PT_LOAD || (p->p_flags & PF_W) || p->p_memsz > MAX_INHERITED)
      continue;
    uptr begin = round_down(module->dlpi_addr + p->p_vaddr, PAGE),
         length = module->dlpi_addr + p->p_vaddr + p->p_memsz - begin;
    int protection = PROT_READ | (p->p_flags & PF_X ? PROT_EXEC : 0);
    if (SYS(mprotect, begin, length, protection | PROT_WRITE) < 0)
      continue;
    *(volatile u8 *)begin = *(volatile u8 *)begin;
    SYS(mprotect, begin, length, protection);
    SYS(madvise, begin, length, MADV_POPULATE_READ);
  }
  return 0;
}

void code_warm_up(void) { dl_iterate_phdr(warm_up, 0); }
