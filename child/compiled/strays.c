// A pointer strays if arithmetic takes it out of its heap block. Working code does that too, so this only tells the
// parent, which runs the input again with a sparse heap. README.md of child/heap has the design.
#include "child/compiled/compiled.h"
#include "child/server/server.h"

// A stray is believed to be harmless once it has been refuted so often at its distance, or its instruction at any.
#define REFUTED_AT_DISTANCE 2
#define REFUTED_AT_ALL 64

// A wrong entry costs a call, or misses a stray, and never makes a finding.
static NOT_REWOUND struct chunk_entry *chunk_table;

// The latest large chunks whose entries are still in the table. A program often takes one again for each input.
static NOT_REWOUND struct noted_chunk {
  struct range all;
  uptr size;
} *noted;
#define NOTED_CHUNKS 4
#define LEAST_NOTED MIB(1)

// What each instruction has last been judged for, so that an idiom in a loop is judged once. A base of 0 is any. It has
// its own mapping, since among the globals it would keep a leaked block reachable.
static struct judged {
  uptr pc, base;
  u64 input;
  struct range target;
} *judged;
#define JUDGED_INSTRUCTIONS 32

bool checks_bounds;

void bounds_start(bool checks) {
  struct chunk_entry *table = reserve(CHUNK_TABLE, CHUNK_UNITS * sizeof *table, PROT_READ | PROT_WRITE);
  exempt_from_rewind((uptr)table, (uptr)(table + CHUNK_UNITS));
  noted = reserve_not_rewound(PAGE);
  judged = reserve(0, PAGE, PROT_READ | PROT_WRITE);
  checks_bounds = checks && !block->options.skips_bounds;
#if !defined(ALONE) || defined(LIBFUZZER) // else no input can run again
  chunk_table = checks_bounds && !mailbox->is_sparse ? table : 0;
#endif
}

EXPORT bool __sanshift_for_chunks(void) {
  runtime_start();
  return chunk_table;
}

// Reports whether the table has these entries already. If not, the caller is to write them.
static bool is_noted(struct range all, uptr size) {
  struct noted_chunk *place = &noted[all.begin / LEAST_NOTED % NOTED_CHUNKS];
  for (struct noted_chunk *n = noted; n < noted + NOTED_CHUNKS; n++) {
    if (n->all.begin == all.begin && n->all.end == all.end && n->size == size)
      return true;
    if (n->all.begin < all.end && all.begin < n->all.end)
      *n = (struct noted_chunk){0};
    place = n->size ? place : n;
  }
  if (size >= LEAST_NOTED)
    *place = (struct noted_chunk){all, size};
  return false;
}

// The address just past a chunk counts as that chunk's, since it may be the end of its block.
void strays_note_chunks(struct range all, uptr size) {
  u32 scale = (1ull << 32) / size;
  struct chunk_entry *table = chunk_table;
  if (!table || is_noted(all, size))
    return;
  for (uptr unit = all.begin, chunk = unit; unit < all.end; unit += 1ul << CHUNK_UNIT_SHIFT) {
    if (unit - chunk >= size)
      chunk = unit - (unit - chunk) % size;
    table[(unit >> CHUNK_UNIT_SHIFT) % CHUNK_UNITS] =
        (struct chunk_entry){scale, -(u32)(chunk + 1) * scale, ~(u32)size};
  }
}

INLINE u16 stray_slot(u64 key) { return (key * RULE_FACTOR >> 32) % STRAY_SLOTS; }

static void add_slot(struct strays *s, u16 slot) {
  u32 count = smaller(s->count, COUNT_OF(s->slots));
  for (u32 i = 0; i < count; i++)
    if (s->slots[i] == slot)
      return;
  if (count < COUNT_OF(s->slots))
    s->slots[count] = slot, s->count = count + 1;
}

// An instruction that is believed harmless is still tried with its 2nd, 4th, 8th input and so on.
static bool is_worth_a_run(u16 instruction, u16 distance) {
  struct stray_history *h = &block->strays;
  if (h->refuted[instruction] < REFUTED_AT_ALL && h->refuted[distance] < REFUTED_AT_DISTANCE)
    return true;
  u32 passed = ++h->passed[instruction];
  return passed > REFUTED_AT_ALL && !(passed & (passed - 1));
}

// It takes no lock, since it may run in a signal's handler.
KEEPS_REGISTERS COLD static void judge_stray(struct judged *j, uptr pc, uptr base, uptr address) {
  struct allocation from, to;
  *j = (struct judged){pc, base, this_input(), {0, ~0ul}};
  // A base outside all blocks is biased on purpose. One at a block's end may be the next chunk's first address.
  if (!heap_find(base - 1, &from) || from.freed)
    return;
  bool reaches_block = heap_find(address, &to);
  j->target = reaches_block ? (struct range){to.begin, to.begin + to.size} : (struct range){address, address + 1};
  bool is_among_blocks =
      holds((struct range){heap.begin, heap.frontier}, address) || (reaches_block && holds(j->target, address));
  if (!is_among_blocks || address - from.begin <= from.size)
    return;
  u16 instruction = stray_slot(pc), distance = stray_slot(pc ^ (j->target.begin - base) << 24);
  if (block->strays.refuted[instruction] >= REFUTED_AT_ALL)
    *j = (struct judged){pc, 0, j->input, {0, ~0ul}};
  if (!is_worth_a_run(instruction, distance))
    return;
  struct strays *s = &block->run.strays;
  s->suspects.sizes |= suspect_bit(from.size);
  s->suspects.reach =
      larger(s->suspects.reach, address < from.begin ? from.begin - address : address - from.begin - from.size);
  s->suspects.are_early |= from.begin < heap.floor || from.begin >= heap.huge_top || !serving;
  add_slot(s, instruction);
  add_slot(s, distance);
}

INLINE void note_stray(uptr base, uptr address, uptr pc) {
  struct judged *j = &judged[(pc >> 2) % JUDGED_INSTRUCTIONS];
  if (UNLIKELY(j->pc != pc || (j->base && j->base != base) || !holds(j->target, address) || j->input != this_input()))
    judge_stray(j, pc, base, address);
}

KEEPS_REGISTERS EXPORT void __sanshift_stray(uptr base, uptr address) {
  note_stray(base, address, (uptr)__builtin_return_address(0));
}

EXPORT void __sanshift_for_stray(uptr base, uptr address, uptr pc) { note_stray(base, address, pc); }
