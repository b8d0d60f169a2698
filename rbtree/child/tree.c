#include "rbtree/child/tree.h"
#include "child/libc/libc.h"

#include <signal.h>

#define MAX_NODES (1ul << 28)
#define MAX_HEIGHT 64

enum { LEFT, RIGHT };

// Index 0 is the black leaf that all nodes share.
struct node {
  uptr begin, end;
  u32 child[2], parent;
  u8 kind;
  bool red;
};

static struct arena node_arena;
static struct node *nodes;
static u32 root, spare_nodes;

// Odd while the tree is changing. Readers take no lock, and try again if it moved.
static u32 tree_version;

// The last clean gap found in each part of the address space. Used only while
// there is one thread. Among the program's data they would pass for pointers, and hide leaks.
#define CLEAN_GAPS 8
static struct range *clean_gaps;

void tree_start(void) {
  arena_start(&node_arena, MAX_NODES * sizeof *nodes);
  clean_gaps = (struct range *)node_arena.begin;
  node_arena.next += CLEAN_GAPS * sizeof *clean_gaps;
  nodes = (struct node *)node_arena.next;
  node_arena.next += sizeof *nodes;
}

void tree_snapshot(void) { arena_snapshot(&node_arena); }
bool tree_is_empty(void) { return !root; }

static int side_of(u32 n) { return nodes[nodes[n].parent].child[RIGHT] == n; }

static void replace_child(u32 old, u32 new) {
  u32 parent = nodes[old].parent;
  *(parent ? &nodes[parent].child[side_of(old)] : &root) = new;
  nodes[new].parent = parent;
}

// Moves n down to the given side.
static void rotate(u32 n, int side) {
  u32 up = nodes[n].child[!side], inner = nodes[up].child[side];
  nodes[n].child[!side] = inner;
  if (inner)
    nodes[inner].parent = n;
  replace_child(n, up);
  nodes[up].child[side] = n;
  nodes[n].parent = up;
}

static void insert(struct interval interval) {
  u32 n = spare_nodes;
  if (n) {
    spare_nodes = nodes[n].parent;
  } else {
    if (node_arena.next == node_arena.end)
      end_run(CAUSE_HEAP_FULL);
    n = (struct node *)node_arena.next - nodes;
    node_arena.next += sizeof *nodes;
  }
  u32 parent = 0, *link = &root;
  while (*link) {
    parent = *link;
    link = &nodes[parent].child[interval.begin > nodes[parent].begin];
  }
  nodes[n] = (struct node){interval.begin, interval.end, {0, 0}, parent, interval.kind, true};
  *link = n;

  while (nodes[parent = nodes[n].parent].red) {
    u32 grandparent = nodes[parent].parent;
    int side = side_of(parent);
    u32 uncle = nodes[grandparent].child[!side];
    nodes[grandparent].red = true;
    if (nodes[uncle].red) {
      nodes[parent].red = nodes[uncle].red = false;
      n = grandparent;
      continue;
    }
    if (side_of(n) != side) {
      rotate(parent, side);
      parent = n;
    }
    nodes[parent].red = false;
    rotate(grandparent, !side);
    break;
  }
  nodes[root].red = false;
}

// The subtree at n, on this side of its parent, is one black node short.
static void rebalance(u32 n, u32 parent, int side) {
  while (n != root && !nodes[n].red) {
    u32 sibling = nodes[parent].child[!side];
    if (nodes[sibling].red) {
      nodes[sibling].red = false;
      nodes[parent].red = true;
      rotate(parent, side);
      continue;
    }
    u32 near = nodes[sibling].child[side], far = nodes[sibling].child[!side];
    if (nodes[far].red) {
      nodes[sibling].red = nodes[parent].red;
      nodes[parent].red = nodes[far].red = false;
      rotate(parent, side);
      return;
    }
    nodes[sibling].red = true;
    if (nodes[near].red) {
      nodes[near].red = false;
      rotate(sibling, !side);
      continue;
    }
    n = parent;
    parent = nodes[n].parent;
    side = side_of(n);
  }
  nodes[n].red = false;
}

static void erase(u32 n) {
  if (nodes[n].child[LEFT] && nodes[n].child[RIGHT]) {
    u32 next = nodes[n].child[RIGHT];
    while (nodes[next].child[LEFT])
      next = nodes[next].child[LEFT];
    nodes[n].begin = nodes[next].begin;
    nodes[n].end = nodes[next].end;
    nodes[n].kind = nodes[next].kind;
    n = next;
  }
  u32 child = nodes[n].child[LEFT] | nodes[n].child[RIGHT], parent = nodes[n].parent;
  int side = side_of(n);
  replace_child(n, child);
  if (!nodes[n].red)
    rebalance(child, parent, side);
  nodes[n].parent = spare_nodes;
  spare_nodes = n;
}

// The first interval that ends after the address, and where the one before it
// ends. The bound on the depth is for readers that race with a change.
INLINE u32 first_ending_after(uptr address, uptr *previous_end) {
  u32 found = 0, n = root;
  *previous_end = 0;
  for (int depth = 0; n && depth < MAX_HEIGHT; depth++) {
    bool after = nodes[n].end > address;
    if (after)
      found = n;
    else
      *previous_end = nodes[n].end;
    n = nodes[n].child[!after];
  }
  return found;
}

static void repaint(struct interval new) {
  uptr unused;
  // Neighbours of the same kind are swallowed, which keeps the tree small.
  for (uptr from = new.begin - (new.begin > 0);;) {
    u32 n = first_ending_after(from, &unused);
    struct interval old = {nodes[n].begin, nodes[n].end, nodes[n].kind};
    if (!n || old.begin > new.end || (old.begin == new.end &&old.kind != new.kind))
      break;
    if (old.kind == new.kind) {
      new.begin = smaller(new.begin, old.begin);
      new.end = larger(new.end, old.end);
      erase(n);
    } else if (old.begin < new.begin) {
      nodes[n].end = from = new.begin;
      if (old.end > new.end)
        insert((struct interval){new.end, old.end, old.kind});
    } else if (old.end > new.end) {
      nodes[n].begin = new.end;
    } else {
      erase(n);
    }
  }
  if (new.kind == KIND_ADDRESSABLE)
    return;
  insert(new);
  for (struct range *gap = clean_gaps; gap < clean_gaps + CLEAN_GAPS; gap++)
    if (gap->begin < new.end &&new.begin < gap->end)
      gap->end = 0;
}

void tree_paint(uptr begin, uptr end, u8 kind) {
  if (begin >= end)
    return;
  // A handler that found the tree half changed would wait for ever. So signals
  // are held back, and a stack overflow is made to strike before the change.
  (void)*(volatile const char *)(STACK_POINTER() - 512);
  u64 held = ~(signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGSYS)), mask;
  bool hold = program_has_handlers;
  if (hold)
    SYS(rt_sigprocmask, SIG_BLOCK, &held, &mask, 8);
  lock(&store_lock);
  __atomic_store_n(&tree_version, tree_version + 1, __ATOMIC_RELAXED);
  __atomic_thread_fence(__ATOMIC_RELEASE);
  repaint((struct interval){begin, end, kind});
  __atomic_store_n(&tree_version, tree_version + 1, __ATOMIC_RELEASE);
  unlock(&store_lock);
  if (hold)
    SYS(rt_sigprocmask, SIG_SETMASK, &mask, 0, 8);
}

// The first interval that ends after the address. It begins at the top of
// memory if there is none.
static struct interval look_up(uptr address, struct range *gap) {
  for (;;) {
    u32 version = __atomic_load_n(&tree_version, __ATOMIC_ACQUIRE);
    uptr previous_end;
    u32 n = first_ending_after(address, &previous_end);
    struct interval found = {n ? nodes[n].begin : ~0ul, nodes[n].end, nodes[n].kind};
    if (gap) { // a handler may read it between any two of these stores
      __atomic_store_n(&gap->end, 0, __ATOMIC_RELEASE);
      __atomic_store_n(&gap->begin, previous_end, __ATOMIC_RELEASE);
      __atomic_store_n(&gap->end, found.begin, __ATOMIC_RELEASE);
    }
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    if (version % 2 == 0 && version == __atomic_load_n(&tree_version, __ATOMIC_RELAXED))
      return found;
    SYS(sched_yield, 0);
  }
}

uptr tree_first_bad(uptr begin, uptr end) {
  struct range *gap = is_single_threaded() ? &clean_gaps[(begin >> 29 ^ begin >> 14) % CLEAN_GAPS] : 0;
  if (gap && begin >= gap->begin && end <= gap->end)
    return 0;
  struct interval found = look_up(begin, gap);
  return found.begin < end ? larger(begin, found.begin) : 0;
}

u8 tree_shadow_byte(uptr granule) {
  struct interval found = look_up(granule, 0);
  return found.begin <= granule ? found.kind : found.begin < granule + GRANULE ? found.begin - granule : 0;
}
