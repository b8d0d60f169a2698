// The stacks of an input's threads stay mapped for the next input, and are wiped. That saves their page faults, and
// with those a reading of the whole pagemap.
//
// libc maps a stack inaccessible, and then makes all but its guard writable. A newer libc maps it writable, and then
// installs a guard inside it. Any other call that concerns one makes it an ordinary mapping again, or unmaps it if this
// input has not used it.
#include "child/rewind/memory.h"

#define STACK_FLAGS (MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK)
#define MAX_WIPED KIB(128)

static NOT_REWOUND struct spares {
  uptr count;
  long faults;
  struct spare {
    struct range whole;
    uptr open, touched; // where those parts begin; both end with the whole
    uptr guard_end;     // of the guard that this input has installed at its bottom, or 0
    bool born_open;     // it is mapped writable
    enum { SPARE_IDLE, SPARE_MAPPED, SPARE_OPENED } state;
  } all[16];
} *spares;

void spares_snapshot(void) { spares = reserve_not_rewound(sizeof *spares); }

static void give_up(struct spare *s) {
  uptr size = s->whole.end - s->whole.begin;
  if (s->state == SPARE_MAPPED)
    SYS(mprotect, s->whole.begin, size, PROT_NONE);
  if (s->state == SPARE_IDLE)
    SYS(munmap, s->whole.begin, size);
  else
    journal_note_mapping(s->whole);
  *s = spares->all[--spares->count];
}

void spares_give_up(struct range r) {
  for (uptr i = spares->count; i--;)
    if (spares->all[i].whole.begin < r.end && r.begin < spares->all[i].whole.end)
      give_up(&spares->all[i]);
}

uptr spares_count(void) { return spares->count; }

static long map_stack(const struct call *c) {
  uptr size = round_up(c->arguments[1], PAGE);
  bool born_open = c->arguments[2] != PROT_NONE;
  u32 state = born_open ? SPARE_OPENED : SPARE_MAPPED;
  for (struct spare *s = spares->all; s < spares->all + spares->count; s++) {
    if (s->state == SPARE_IDLE && s->whole.end - s->whole.begin == size && s->born_open == born_open) {
      s->state = state;
      return (long)s->whole.begin;
    }
  }
  if (spares->count == COUNT_OF(spares->all))
    return NOT_MINE;
  long begin = perform(c);
  uptr end = begin + size;
  if (begin >= 0)
    spares->all[spares->count++] = (struct spare){{begin, end}, born_open ? begin : end, end, 0, born_open, state};
  return begin;
}

static long open_stack(const struct call *c, struct range r) {
  for (struct spare *s = spares->all; s < spares->all + spares->count; s++) {
    if (s->state == SPARE_MAPPED && r.end == s->whole.end && holds(s->whole, r.begin) &&
        (s->open == r.begin || (s->open == r.end && perform(c) == 0))) {
      s->open = r.begin;
      s->state = SPARE_OPENED;
      return 0;
    }
  }
  return NOT_MINE;
}

static long guard_stack(const struct call *c, struct range r) {
  for (struct spare *s = spares->all; s < spares->all + spares->count; s++) {
    if (s->state == SPARE_OPENED && r.begin == s->open && r.begin <= r.end && r.end <= s->whole.end) {
      s->guard_end = larger(s->guard_end, r.end);
      return perform(c);
    }
  }
  return NOT_MINE;
}

long spares_call(const struct call *c, struct range r) {
  const long *a = c->arguments;
  long result = NOT_MINE;
  bool opens = a[2] == (PROT_READ | PROT_WRITE);
  if (c->number == SYS_mmap && !a[0] && (a[2] == PROT_NONE || opens) && a[3] == STACK_FLAGS && host.follows_spawns)
    result = map_stack(c);
  else if (c->number == SYS_mprotect && opens)
    result = open_stack(c, r);
  else if (c->number == SYS_madvise && a[2] == MADV_GUARD_INSTALL)
    result = guard_stack(c, r);
  if (result == NOT_MINE && c->number != SYS_brk && a[0])
    spares_give_up(c->number == SYS_mremap ? (struct range){0, ~0ul} : r);
  return result;
}

void spares_undo(long faults) {
  for (uptr i = spares->count; i--;) {
    struct spare *s = &spares->all[i];
    // The next input may want a guard of another size, or none.
    if (s->guard_end)
      SYS(madvise, s->open, s->guard_end - s->open, MADV_GUARD_REMOVE);
    s->guard_end = 0;
    if (s->state != SPARE_IDLE && faults != spares->faults)
      s->touched = first_touched((struct range){s->open, s->touched});
    if (s->whole.end - s->touched > MAX_WIPED) {
      give_up(s);
    } else if (s->state != SPARE_IDLE) {
      store_forget(s->touched, s->whole.end);
      fast_set((void *)s->touched, 0, s->whole.end - s->touched);
      s->state = SPARE_IDLE;
    }
  }
  spares->faults = faults;
}
