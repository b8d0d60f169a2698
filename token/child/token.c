// The token store: poison is a random word in the program's own memory.
//
// A token is the nonce plus its own address, so a copy of one is no token. Its
// low three bits say how many bytes of the word before belong to an object, or
// are 0 if all do. What a token cannot say is kept in a tree: poison that must
// preserve the bytes, and an object's last word where the next page, which holds
// its token, cannot be read unseen.
#include "rbtree/child/tree.h"

const struct store_traits store_traits = {.in_band = true, .first_commit = MIB(1)};

#ifdef TOKEN_LITE
#define BYTE_EXACT false
#else
#define BYTE_EXACT true
#endif

// The inline check is suspicious of a word below the limit. Manual poison raises
// the limit, which sends every access here.
EXPORT u64 __sanshift_nonce;
EXPORT u64 __sanshift_token_limit = GRANULE;

INLINE u64 token_for(uptr word) { return __sanshift_nonce + word; }
// Below GRANULE for a token, and then its boundary bits.
INLINE u64 decode(uptr word) { return *(const volatile u64 *)word - token_for(word); }

void store_start(struct range heap) {
  (void)heap;
  tree_start();
  if (SYS(getrandom, &__sanshift_nonce, sizeof __sanshift_nonce, 0) != sizeof __sanshift_nonce)
    fail("cannot get a random token: allow the getrandom system call");
  // The top bits make it no pointer and no small number.
  __sanshift_nonce = (__sanshift_nonce | 1ul << 63) & ~(1ul << 62) & ~(u64)(GRANULE - 1);
}

void store_forget(uptr begin, uptr end) {
  if (!tree_is_empty())
    tree_paint(begin, end, KIND_ADDRESSABLE);
}

// Marks where an object ends, in the word after its last.
static void set_boundary(uptr end) {
  uptr next = round_up(end, GRANULE);
  *(u64 *)next = token_for(next) + end % GRANULE;
  if (BYTE_EXACT && next % PAGE == 0)
    tree_paint(end, next, KIND_UNKNOWN);
}

void store_paint(uptr begin, uptr end, u8 kind) {
  if (kind == KIND_ADDRESSABLE) {
    store_forget(begin, round_up(end, GRANULE));
    // A frame clears live variables along with their redzones.
    for (uptr word = begin; word < end; word += GRANULE)
      if (decode(word) < GRANULE)
        *(u64 *)word = 0;
    return;
  }
  if (begin % GRANULE)
    set_boundary(begin);
  uptr word = round_up(begin, GRANULE);
  if (word < end && decode(word) < GRANULE) // it may hold a boundary
    word += GRANULE;
  for (u64 nonce = __sanshift_nonce; word < end; word += GRANULE)
    *(u64 *)word = nonce + word;
}

void store_paint_manual(uptr begin, uptr end, u8 kind) {
  if (kind != KIND_ADDRESSABLE)
    __sanshift_token_limit = ~0ul;
  tree_paint(begin, end, kind);
}

void store_allocated(uptr begin, uptr size) {
  store_forget(begin, round_up(begin + size, GRANULE));
  set_boundary(begin + size);
}

void store_mapped(uptr begin, uptr end) { (void)begin, (void)end; }

bool store_owns(struct range memory) {
  (void)memory;
  return false;
}

// How many bytes of a word that is no token belong to an object.
INLINE uptr bytes_in_object(uptr word) {
  u64 boundary = BYTE_EXACT && (word + GRANULE) % PAGE ? decode(word + GRANULE) : 0;
  return boundary - 1 < GRANULE - 1 ? boundary : GRANULE;
}

uptr store_first_bad(uptr begin, uptr end) {
  uptr in_tree = tree_is_empty() ? 0 : tree_first_bad(begin, end);
  if (in_tree == begin)
    return in_tree;
  end = in_tree ? in_tree : end;
  uptr word = round_down(begin, GRANULE);
  if (decode(word) < GRANULE)
    return begin;
  while (word + GRANULE < end && decode(word + GRANULE) >= GRANULE)
    word += GRANULE;
  uptr object_end = word + bytes_in_object(word);
  return object_end < end ? larger(begin, object_end) : in_tree;
}

u8 store_shadow_byte(uptr granule) {
  u8 in_tree = tree_shadow_byte(granule);
  if (in_tree || !readable(granule))
    return in_tree;
  return decode(granule) < GRANULE ? KIND_UNKNOWN : bytes_in_object(granule) % GRANULE;
}

void store_snapshot(void) { tree_snapshot(); }
void store_begin_input(void) {}

bool store_is_plainly_clean(uptr begin, uptr size) {
  (void)begin, (void)size;
  return false;
}

struct range store_metadata_of(struct range memory) {
  (void)memory;
  return (struct range){0};
}
