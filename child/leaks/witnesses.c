// Witnesses. Each lies in a root, or in a block that has an earlier witness. So while each still points into its block,
// all those blocks are reachable.
#include "child/leaks/leaks.h"

// Checking up to so many is quicker than finding out which pages have been written.
#define FEW_WITNESSES 256
#define MANY_WITNESSES 4096
#define PAGE_CHAINS 1021

struct witness {
  uptr word, begin, size;
  uptr next; // in its chain
};

static struct arena witness_arena;
// By the page of the word. The last is for memory whose writes rewinding does not see, and for stacks.
static uptr witness_chains[PAGE_CHAINS + 1], unwatched_count;
static bool witnesses_whole, witnesses_overflowed;

#define WITNESS_COUNT ((witness_arena.next - witness_arena.begin) / sizeof(struct witness))

void witnesses_start(void) { arena_start(&witness_arena, HIDDEN_FROM_EMULATOR - PAGE); }
void witnesses_snapshot(void) { arena_snapshot(&witness_arena); }

void witnesses_forget(void) {
  set_bytes(witness_chains, 0, sizeof witness_chains);
  witness_arena.next = witness_arena.begin;
  unwatched_count = 0;
  witnesses_whole = witnesses_overflowed = false;
}

void witness_add(uptr word, const struct allocation *a, bool on_stack) {
  if (witness_arena.next == witness_arena.end) {
    witnesses_overflowed = true;
    return;
  }
  bool unwatched = on_stack || (heap.floor != heap.begin && holds((struct range){heap.floor, heap.huge_top}, word));
  uptr *chain = &witness_chains[unwatched ? PAGE_CHAINS : word / PAGE % PAGE_CHAINS];
  *(struct witness *)witness_arena.next = (struct witness){word, a->begin, larger(a->size, 1), *chain};
  *chain = witness_arena.next;
  witness_arena.next += sizeof(struct witness);
  unwatched_count += unwatched;
}

void witnesses_complete(void) {
  witnesses_whole = !witnesses_overflowed;
  heap.epoch += heap.epoch + 1 == EPOCH_IGNORED ? 2 : 1;
  heap.new_blocks = 0;
  heap.disturbed = heap.unmapped = false;
}

bool witnesses_are_many(void) {
  return !witnesses_whole || (heap.disturbed || !trap_is_armed() ? WITNESS_COUNT : unwatched_count) > MANY_WITNESSES;
}

// A witness whose word is 0 lay in memory that may be gone, and never stands.
static bool stands(const struct witness *w, struct range dead) {
  if (w->word && !holds(dead, w->word) && *(const uptr *)w->word - w->begin < w->size && !is_poisoned(w->word))
    return true;
  struct allocation a;
  return !heap_find(w->begin, &a) || a.freed || a.epoch == EPOCH_IGNORED || a.epoch == heap.epoch;
}

// With a page of 0, that is the whole chain.
static bool chain_stands(uptr chain, uptr page, struct range dead) {
  for (const struct witness *w = (void *)witness_chains[chain]; w; w = (void *)w->next)
    if ((!page || round_down(w->word, PAGE) == page) && !stands(w, dead))
      return false;
  return true;
}

bool witnesses_stand(struct range dead) {
  if (!witnesses_whole || heap.unmapped || program_hides_memory)
    return false;
  if (WITNESS_COUNT > FEW_WITNESSES && !heap.disturbed && pages_survey()) {
    for (uptr i = 0, page; (page = page_written(i)); i++)
      if (!chain_stands(page / PAGE % PAGE_CHAINS, page, dead))
        return false;
    return chain_stands(PAGE_CHAINS, 0, dead);
  }
  for (const struct witness *w = (void *)witness_arena.begin; (uptr)w < witness_arena.next; w++)
    if (!stands(w, dead))
      return false;
  heap.disturbed = false;
  return true;
}
