// The checks of -fsanitize=pointer-compare and pointer-subtract: both pointers must lie in one object, or at its end.
#include "child/compiled/compiled.h"

// Up to this distance it is quicker to look for a redzone between them.
#define NEARBY KIB(2)

// For a variable on a stack it is that stack, or its fake frame. It is empty if nothing is known.
static struct range object_around(uptr address, bool *has_redzones_inside) {
  struct range found = stack_around(address);
  if (!found.end)
    found = fake_frame_around(address);
  if ((*has_redzones_inside = found.end))
    return found;
  struct allocation a;
  return find_around(address, &a) ? (struct range){a.begin, a.begin + a.size} : global_around(address);
}

static bool lie_apart(uptr low, uptr high) {
  bool has_redzones_inside;
  // Numbers that pass for pointers may have no shadow.
  struct range shadow = store_metadata_of((struct range){low, high});
  bool is_known = holds((struct range){heap.begin, heap.committed}, low) || holds(window_stack, low);
  if (high - low <= NEARBY)
    return (is_known || (readable(round_down(low, GRANULE)) && readable(round_down(high - 1, GRANULE)) &&
                         (!shadow.end || readable(round_down(shadow.begin, GRANULE))))) &&
           store_first_bad(low, high);
  struct range object = object_around(low, &has_redzones_inside);
  if (!object.end)
    return object_around(high - 1, &has_redzones_inside).end;
  return low < object.begin || high > object.end || (has_redzones_inside && store_first_bad(low, high));
}

// At level 1 a null pointer may meet any other.
EXPORT void __sanitizer_ptr_cmp(uptr a, uptr b) {
  int level = block->options.asan.detect_invalid_pointer_pairs;
  if (level && a != b && (level > 1 || (a && b)) && lie_apart(smaller(a, b), larger(a, b)))
    report((struct bug_info){BUG_POINTER_PAIR, .address = a, .other = b, .recoverable = true});
}
EXPORT void __sanitizer_ptr_sub(uptr a, uptr b) __attribute__((alias("__sanitizer_ptr_cmp")));
