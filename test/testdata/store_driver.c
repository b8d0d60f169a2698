// Puts one store, alone, under the commands on stdin: "p BEGIN END KIND" paints,
// "c BEGIN END" prints the first bad address, and "n" the tree's size.
#include "child/arch/arch.c"
#include "child/base/base.c"
#include STORE
#ifdef WITH_TREE
#include "rbtree/child/tree.c"
#endif

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

u32 store_lock;
void die_of_instruction(uptr address, u32 how) { (void)address, (void)how, abort(); }
bool program_has_handlers;
void *(*fast_set)(void *, int, size_t) = memset;

#ifdef WITH_TREE
// Aborts unless the subtree is a valid red-black one. Returns its black height.
static int check_tree(u32 n, uptr low, uptr high, uptr *count) {
  if (!n)
    return 0;
  struct node *node = &nodes[n];
  for (int side = LEFT; side <= RIGHT; side++)
    if (node->child[side] && (nodes[node->child[side]].parent != n || (node->red && nodes[node->child[side]].red)))
      abort();
  int height = check_tree(node->child[LEFT], low, node->begin, count);
  if (node->begin < low || node->begin >= node->end || node->end > high ||
      height != check_tree(node->child[RIGHT], node->end, high, count))
    abort();
  ++*count;
  return height + !node->red;
}
#endif

int main(void) {
  block_attach();
  store_start((struct range){SMALL_HEAP, SMALL_HEAP + MIB(1024)});
  reserve(SMALL_HEAP, MIB(1), PROT_READ | PROT_WRITE);
  uptr begin, end, kind;
  for (char line[100]; fgets(line, sizeof line, stdin);) {
    if (sscanf(line, "p %lu %lu %lu", &begin, &end, &kind) == 3)
      store_paint(begin, end, kind);
    else if (sscanf(line, "c %lu %lu", &begin, &end) == 2)
      printf("%lu\n", store_first_bad(begin, end));
#ifdef WITH_TREE
    else
      check_tree(root, 0, ~0ul, (begin = 0, &begin)), printf("%lu\n", begin);
#endif
  }
  return 0;
}
