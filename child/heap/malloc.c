// The allocation functions of C, and what counts as their misuse.
#include "child/heap/heap.h"
#include "child/identity/hooks.h"

#include <errno.h>

void heap_exhausted(uptr size) {
  if (block->options.serve || heap.is_sparse) {
    stall_tell_request(size);
    end_run(CAUSE_HEAP_FULL);
  }
  unlock(&heap_lock);
  for (;;)
    report((struct bug_info){BUG_OUT_OF_MEMORY, .size = size});
}

// A deeply bound library reaches the C++ library's own new and delete, which pass for malloc and free.
static bool new_is_bypassed;
void runtime_allow_deep_binding(void) { new_is_bypassed = true; }

bool release_allowed(uptr pointer, const struct allocation *a, struct release how, const char *function) {
  struct bug_info s = {.address = pointer, .function = function, .recoverable = true};
  bool wrong_origin = a && a->origin != how.origin;
  bool wrong_shape = a && !wrong_origin && how.origin != ORIGIN_MALLOC &&
                     ((how.size && how.size != a->size) || how.alignment != a->alignment);
  if (!a || a->begin != pointer || a->freed) {
    s.bug = a && a->begin == pointer ? BUG_DOUBLE_FREE : BUG_BAD_FREE;
    report(s);
    return false;
  }
  if (new_is_bypassed)
    return true;
  if (wrong_origin && block->options.asan.alloc_dealloc_mismatch) {
    s.bug = BUG_MISMATCH;
    s.other = how.origin;
    report(s);
  } else if (wrong_shape && block->options.asan.new_delete_type_mismatch) {
    s.bug = BUG_NEW_DELETE;
    s.size = how.size;
    s.other = how.alignment;
    report(s);
  }
  return true;
}

void *refuse_request(const char *function, u32 bug, uptr size, uptr other, int error) {
  runtime_start();
  if (!block->options.asan.allocator_may_return_null)
    report((struct bug_info){bug, .size = size, .other = other, .function = function});
  errno = error;
  return 0;
}

#define OWN_NAME (&__func__[sizeof "replace_" - 1])
#define refuse(...) refuse_request(OWN_NAME, __VA_ARGS__)

INLINE bool power_of_two(uptr n) { return n && !(n & (n - 1)); }

DEFINE(void *, malloc, (size_t size)) { return allocate_checked(size, 0, ORIGIN_MALLOC, false, OWN_NAME); }

void *malloc_as(const char *function, uptr size) {
  // The program's own free must get what its own malloc has made.
  void *(*volatile in_use)(size_t) = replace_malloc, *(*volatile ours)(size_t) = __interceptor_malloc;
  return in_use == ours ? allocate_checked(size, 0, ORIGIN_MALLOC, false, function) : in_use(size);
}

DEFINE(void, free, (void *pointer)) { release_checked(pointer, (struct release){ORIGIN_MALLOC, 0, 0}, OWN_NAME); }
DEFINE(void, cfree, (void *pointer)) { replace_free(pointer); }

DEFINE(void *, calloc, (size_t count, size_t size)) {
  size_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes))
    return refuse(BUG_SIZE_OVERFLOW, count, size, ENOMEM);
  return allocate_checked(bytes, 0, ORIGIN_MALLOC, true, OWN_NAME);
}

bool find_around(uptr address, struct allocation *out) {
  lock(&heap_lock);
  bool found = heap_find(address, out);
  unlock(&heap_lock);
  return found;
}

bool find_live(const void *pointer, struct allocation *out) {
  return find_around((uptr)pointer, out) && out->begin == (uptr)pointer && !out->freed;
}

// It always moves, so that every stale pointer points at freed memory.
DEFINE(void *, realloc, (void *pointer, size_t size)) {
  void *moved = 0;
  if (UNLIKELY(!size) && pointer && runtime_started &&
      !block->options.asan.allocator_frees_and_returns_null_on_realloc_zero)
    size = 1;
  if (size || !pointer) {
    moved = allocate_checked(size, 0, ORIGIN_MALLOC, false, OWN_NAME);
    if (!moved || !pointer)
      return moved;
    struct allocation old;
    if (find_live(pointer, &old)) {
      // A watcher may still read the old block.
      uptr kept = smaller(old.size, size), done = heap.watched_from ? pages_move((uptr)moved, (uptr)pointer, kept) : 0;
      fast_copy((u8 *)moved + done, (u8 *)pointer + done, kept - done);
    }
  }
  release_checked(pointer, (struct release){ORIGIN_MALLOC, 0, 0}, OWN_NAME);
  return moved;
}

DEFINE(void *, reallocarray, (void *pointer, size_t count, size_t size)) {
  size_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes))
    return refuse(BUG_SIZE_OVERFLOW, count, size, ENOMEM);
  return replace_realloc(pointer, bytes);
}

DEFINE(void *, memalign, (size_t alignment, size_t size)) {
  if (alignment && !power_of_two(alignment))
    return refuse(BUG_ALIGNMENT, size, alignment, EINVAL);
  return allocate_checked(size, alignment, ORIGIN_MALLOC, false, OWN_NAME);
}
DEFINE(void *, __libc_memalign, (size_t alignment, size_t size)) { return __interceptor_memalign(alignment, size); }

DEFINE(void *, aligned_alloc, (size_t alignment, size_t size)) {
  if (!power_of_two(alignment) || size % alignment)
    return refuse(BUG_ALIGNED_ALLOC, size, alignment, EINVAL);
  return allocate_checked(size, alignment, ORIGIN_MALLOC, false, OWN_NAME);
}

DEFINE(int, posix_memalign, (void **out, size_t alignment, size_t size)) {
  if (!power_of_two(alignment) || alignment < sizeof(void *)) {
    refuse(BUG_POSIX_ALIGN, size, alignment, errno);
    return EINVAL;
  }
  void *pointer = allocate_checked(size, alignment, ORIGIN_MALLOC, false, OWN_NAME);
  if (!pointer)
    return ENOMEM;
  check_range("posix_memalign", out, sizeof *out, ACCESS_WRITE);
  *out = pointer;
  return 0;
}

DEFINE(void *, valloc, (size_t size)) { return allocate_checked(size, PAGE, ORIGIN_MALLOC, false, OWN_NAME); }
DEFINE(void *, pvalloc, (size_t size)) { return replace_valloc(larger(size, round_up(larger(size, 1), PAGE))); }

DEFINE(size_t, malloc_usable_size, (void *pointer)) {
  struct allocation a;
  if (find_live(pointer, &a))
    return a.size;
  if (pointer && block->options.asan.check_malloc_usable_size)
    report((struct bug_info){BUG_USABLE_SIZE, .address = (uptr)pointer, .function = OWN_NAME, .recoverable = true});
  return 0;
}

// Some calls reach libc's allocator past ours: those of a deeply bound library, and of a program that puts
// its own malloc in front. Two heaps would be handed each other's blocks, so libc's functions jump to ours.
void take_over_allocator(void) {
  const struct original entries[] = {
      {"__libc_malloc", __interceptor_malloc},
      {"__libc_free", __interceptor_free},
      {"__libc_calloc", __interceptor_calloc},
      {"__libc_realloc", __interceptor_realloc},
      {"__libc_valloc", __interceptor_valloc},
      {"__libc_pvalloc", __interceptor_pvalloc},
      {"posix_memalign", __interceptor_posix_memalign},
      {"malloc_usable_size", __interceptor_malloc_usable_size},
      {"aligned_alloc", __interceptor_aligned_alloc},
      // In older releases this is aligned_alloc too, and it refuses less.
      {"__libc_memalign", __interceptor_memalign},
  };
  for (uptr i = 0; i < COUNT_OF(entries); i++)
    write_patch(far_jump(find_in_libc(entries[i].name), entries[i].function));
}
