// Coverage. Each module counts edges in an array of its own, and the fuzzer's
// map is laid over those arrays, so a count needs no pointer to the map.
#include "child/program/hooks.h"
#include "child/server/server.h"

#include <dlfcn.h>

// Offset 0 is the program's. The linker puts its array between these.
extern u8 __sanshift_edges_begin[], __sanshift_edges_end[];

static struct edges {
  uptr begin, size, offset;
} modules[MAX_LIBRARIES + 1];
static uptr module_count = 1;
static bool attached;

static void lay_map_over(struct edges m) {
  uptr room = round_up(block->options.map_size, PAGE);
  // A library that found no room wraps around, and shares edges.
  for (uptr done = 0; done < m.size;) {
    uptr offset = (m.offset + done) % room, size = smaller(m.size - done, room - offset);
    if (SYS(mremap, edge_map + offset, 0, size, MREMAP_MAYMOVE | MREMAP_FIXED, m.begin + done) < 0)
      fail("cannot map the coverage counters: allow the mremap system call");
    done += size;
  }
}

void edges_attach(void) {
  if (block->options.coverage_id < 0)
    return;
  if (!edge_map) {
    edge_map = (u8 *)SYS(shmat, block->options.coverage_id, 0, 0);
    if ((long)edge_map < 0)
      fail("cannot attach the coverage map: allow System V shared memory");
  }
  uptr begin = (uptr)__sanshift_edges_begin;
  modules[0] = (struct edges){begin, round_up((uptr)__sanshift_edges_end - begin, PAGE), 0};
  for (uptr i = 0; i < module_count; i++)
    lay_map_over(modules[i]);
  attached = true;
}

void edges_detach(void) {
  for (uptr i = 0; attached && i < module_count; i++)
    SYS(mmap, modules[i].begin, modules[i].size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
        0);
  attached = false;
}

void edges_resume(void) {
  if (!attached)
    edges_attach();
}

// The id goes by the file's name alone, since the bundle's copy may take the place of the original.
static u64 library_id(uptr address, uptr size) {
  Dl_info library = {.dli_fname = ""};
  dladdr((void *)address, &library);
  u64 hash = 0;
  for (const char *at = library.dli_fname; *at; at++)
    hash = *at == '/' ? 0 : (hash + *at) * 0x100000001b3;
  return (hash + size) | 1ul << 63;
}

static uptr offset_for(u64 id, uptr size) {
  struct library_edges *all = &block->library_edges;
  struct library_range *p = all->ranges;
  while (p < all->ranges + MAX_LIBRARIES - 1 && p->id && p->id != id)
    p++;
  if (p->id != id) {
    *p = (struct library_range){id, all->next};
    all->crowded |= all->next + size > block->options.map_size;
    all->next += round_up(size, PAGE);
  }
  return p->offset;
}

// A shared library's constructor calls this. It has an offset if it was linked for this variant.
EXPORT void __sanshift_add_edges(uptr begin, uptr end, uptr offset) {
  block_attach();
#ifdef LIBFUZZER
  if (!offset)
    libfuzzer_add_library(begin, end);
#endif
#ifdef INSPECTING
  // The map has no room for the edges of a library that the bundle does not know.
  if (!offset)
    return;
#endif
  if (block->options.coverage_id < 0)
    return;
  if (module_count == COUNT_OF(modules))
    fail("has loaded more than 256 instrumented libraries: link some of them statically");
  modules[module_count] = (struct edges){begin, round_up(end - begin, PAGE),
                                         offset ? offset : offset_for(library_id(begin, end - begin), end - begin)};
  if (attached)
    lay_map_over(modules[module_count]);
  module_count++;
}

EXPORT void __sanshift_drop_edges(uptr begin) {
  for (uptr i = 1; i < module_count; i++)
    if (modules[i].begin == begin)
      modules[i] = modules[--module_count];
}
