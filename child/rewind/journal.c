// The mappings that an input has made, and the protections that it has changed.
#include "child/rewind/files.h"
#include "child/rewind/memory.h"
#include "child/rewind/process.h"

#define MAX_MADE 1024
#define MAX_CHANGES 256

static NOT_REWOUND struct journal {
  uptr made_count, change_count, saved_size;
  uptr first_break, mapped_size;
  bool break_moved;
  struct range made[MAX_MADE];
  struct change {
    struct range range;
    int protection;
    enum { CONTENT_SAFE, CONTENT_SAVED, CONTENT_EMPTY, CONTENT_HIDDEN } content;
  } changes[MAX_CHANGES];
  u8 saved[MIB(4)];
} *journal;

static struct range pages_at(long begin, long size) { return (struct range){begin, round_up(begin + size, PAGE)}; }

// The loader maps each part of a library over the whole.
static long record_made(long begin, long size) {
  struct range r = pages_at(begin, size);
  const struct range *next = journal->made + journal->made_count;
  if (!call_failed(begin) && !(journal->made_count && next[-1].begin <= r.begin && r.end <= next[-1].end))
    journal->made[journal->made_count++] = r;
  return begin;
}

void journal_note_mapping(struct range r) { record_made((long)r.begin, (long)(r.end - r.begin)); }

// Each spare stack may yet be handed over to the journal, and then needs an entry.
static bool is_full(void) { return journal->made_count + spares_count() >= MAX_MADE; }

static void record_reserved(uptr begin, uptr size) {
  if (!trap_is_armed())
    return;
  bool taken = calls_lock();
  if (trap_is_armed() && is_full())
    stop_rewinding(GIVE_UP_MAPPING);
  if (trap_is_armed())
    record_made((long)begin, (long)size);
  calls_unlock(taken);
}

void journal_snapshot(void) {
  if (!journal)
    journal = reserve_not_rewound(sizeof *journal);
  reserve_watcher = record_reserved;
  journal->first_break = SYS(brk, 0);
  journal->made_count = journal->change_count = journal->saved_size = 0;
  journal->break_moved = false;
}

// A partly unmapped range stays listed, and journal_undo unmaps all of it.
static void record_unmapped(struct range r) {
  for (uptr i = journal->made_count; i--;)
    if (journal->made[i].begin >= r.begin && journal->made[i].end <= r.end)
      journal->made[i] = journal->made[--journal->made_count];
}

static bool in_fresh_heap(struct range r) { return r.begin >= heap.floor && r.end <= heap.huge_top; }

static bool record_protection(struct range r, int wanted) {
  if (in_fresh_heap(r) && r.begin >= heap.committed) // huge chunks are dropped whole
    return true;
  for (const struct mapping *m; r.begin < r.end && (m = mapping_at_snapshot(r));) {
    struct change c = {{larger(r.begin, m->range.begin), smaller(r.end, m->range.end)}, m->protection, CONTENT_SAFE};
    uptr size = c.range.end - c.range.begin;
    r.begin = c.range.end;
    bool known = false;
    for (uptr i = 0; i < journal->change_count; i++) {
      const struct change *old = &journal->changes[i];
      known |= old->range.begin <= c.range.begin && c.range.end <= old->range.end;
    }
    if (known)
      continue;
    if (journal->change_count == MAX_CHANGES)
      return false;
    bool known_protection = !host.hides_protections || m->protection == PROT_NONE;
    // The snapshot holds no memory that was not writable, so that is saved now.
    if (in_fresh_heap(c.range)) {
      c.protection = PROT_READ | PROT_WRITE;
    } else if (m->shared || (m->protection & PROT_WRITE)) {
      c.content = CONTENT_SAFE;
    } else if (known_protection && first_touched(c.range) == c.range.end) {
      c.content = CONTENT_EMPTY;
    } else if (known_protection && (m->protection & PROT_READ) && journal->saved_size + size <= sizeof journal->saved &&
               !may_hold_guard(c.range)) {
      c.content = CONTENT_SAVED;
      SYS(mprotect, c.range.begin, size, wanted | PROT_READ);
      copy_bytes(journal->saved + journal->saved_size, (void *)c.range.begin, size);
      journal->saved_size += size;
    } else {
      return false;
    }
    journal->changes[journal->change_count++] = c;
  }
  return true;
}

bool stays_mapped(struct range r) { return host.follows_spawns && trap_is_armed() && mapping_at_snapshot(r); }

// Pretends to unmap memory of the snapshot, by making it inaccessible. The storage of a thread that we keep stays as it
// is, since the kernel writes to it.
static bool hide(struct range r) {
  if (!stays_mapped(r) || r.begin % PAGE || (r.begin < heap.end && heap.begin < r.end))
    return false;
  if (threads_keep_storage_in(r))
    return true;
  for (const struct mapping *m; r.begin < r.end; r.begin = m->range.end) {
    if (!(m = mapping_at_snapshot(r)) || m->range.begin > r.begin || journal->change_count == MAX_CHANGES)
      return false;
    struct range part = {r.begin, smaller(r.end, m->range.end)};
    journal->changes[journal->change_count++] = (struct change){part, m->protection, CONTENT_HIDDEN};
    SYS(mprotect, part.begin, part.end - part.begin, PROT_NONE);
  }
  return true;
}

void journal_make_real(void) {
  spares_give_up((struct range){0, ~0ul});
  for (const struct change *c = journal->changes; c < journal->changes + journal->change_count; c++) {
    if (c->content == CONTENT_HIDDEN) {
      store_forget(c->range.begin, c->range.end);
      SYS(munmap, c->range.begin, c->range.end - c->range.begin);
    }
  }
  journal->change_count = 0;
}

static bool overlaps_hidden(struct range r) {
  for (const struct change *c = journal->changes; c < journal->changes + journal->change_count; c++)
    if (c->content == CONTENT_HIDDEN && c->range.begin < r.end && r.begin < c->range.end)
      return true;
  return false;
}

// When a thread ends, glibc discards the unused part of its stack. That call can be skipped.
static bool is_dead_stack(struct range r) {
  return STACK_POINTER() - r.end < KIB(64) && holds(thread_stack, r.end - 1);
}

// QEMU never gives an address out again, and keeps a record of each. So it is told where, and each input begins anew.
static long map_in_turn(struct call c) {
  c.arguments[0] = (long)(host.mapping_base + journal->mapped_size);
  journal->mapped_size += round_up(c.arguments[1], PAGE) % UP_TO_GIB(64);
  return perform(&c);
}

long journal_call(const struct call *c) {
  const long *a = c->arguments;
  struct range r = pages_at(a[0], a[1]);
  if (is_full())
    return CANNOT_UNDO(GIVE_UP_MAPPING);
  if (c->number == SYS_madvise && a[2] == MADV_DONTNEED && is_dead_stack(r))
    return 0;
  long spared = spares_call(c, r);
  if (spared != NOT_MINE)
    return spared;
  switch (c->number) {
  case SYS_mmap:
    if (!host.follows_spawns && !(a[3] & MAP_ANONYMOUS) && (a[2] & PROT_EXEC))
      return CANNOT_UNDO(GIVE_UP_DLOPEN);
    if (a[3] & MAP_FIXED ? mapping_at_snapshot(r) != 0 : a[0] && overlaps_hidden(r))
      break;
    if (!(a[3] & MAP_ANONYMOUS) && memory_file_owns((int)a[4]))
      memory_file_make_real();
    // The journal could not tell where either of these ends.
    if (a[3] & (MAP_GROWSDOWN | MAP_HUGETLB))
      break;
    return record_made(host.mapping_base && !a[0] ? map_in_turn(*c) : perform(c), a[1]);
  case SYS_mremap: {
    if (mapping_at_snapshot(r) || ((a[3] & MREMAP_FIXED) && mapping_at_snapshot(pages_at(a[4], a[2]))))
      break;
    long moved = perform(c);
    if (!call_failed(moved) && !(a[3] & MREMAP_DONTUNMAP))
      record_unmapped(r);
    return record_made(moved, a[2]);
  }
  case SYS_munmap: {
    if (hide(r))
      return 0;
    if (mapping_at_snapshot(r))
      break;
    long result = perform(c);
    if (result == 0)
      record_unmapped(r);
    return result;
  }
  case SYS_mprotect:
    if (a[0] % PAGE == 0 && !record_protection(r, (int)a[2]))
      break;
    return perform(c);
  case SYS_madvise:
    if (a[2] > MADV_WILLNEED && a[2] != MADV_DONTDUMP && mapping_at_snapshot(r) &&
        !(a[2] == MADV_DONTNEED && in_fresh_heap(r)))
      break;
    return perform(c);
  case SYS_brk:
    if (a[0] && (uptr)a[0] < journal->first_break)
      break;
    journal->break_moved = true;
    return perform(c);
  default:
    break;
  }
  return CANNOT_UNDO(GIVE_UP_MAPPING);
}

void journal_undo(void) {
  while (journal->made_count) {
    struct range r = journal->made[--journal->made_count];
    spares_give_up(r); // one may lie in a part that the input has unmapped
    store_forget(r.begin, r.end);
    SYS(munmap, r.begin, r.end - r.begin);
  }
  while (journal->change_count) {
    struct change c = journal->changes[--journal->change_count];
    uptr size = c.range.end - c.range.begin;
    if (c.content == CONTENT_SAVED) {
      SYS(mprotect, c.range.begin, size, c.protection | PROT_WRITE);
      journal->saved_size -= size;
      copy_bytes((void *)c.range.begin, journal->saved + journal->saved_size, size);
    } else if (c.content == CONTENT_EMPTY) {
      store_forget(c.range.begin, c.range.end);
      HOST_SYS(madvise, (u8 *)c.range.begin, size, MADV_DONTNEED);
    }
    SYS(mprotect, c.range.begin, size, c.protection);
  }
  if (journal->break_moved) {
    store_forget(round_up(journal->first_break, GRANULE), round_up(SYS(brk, 0), GRANULE));
    SYS(brk, journal->first_break);
  }
  journal->break_moved = false;
  journal->mapped_size = 0;
}
