#include "case.h"

#include <malloc.h>
#include <sanitizer/asan_interface.h>
#include <signal.h>
#include <sys/mman.h>

#define OVERFLOW "heap-buffer-overflow"
#define FREED "heap-use-after-free"

CASE(heap_read_past_end, OVERFLOW) { READ(block(13), 12 + bad); }
CASE(heap_write_past_word, OVERFLOW) { WRITE(block(16), 15 + bad); }
CASE(heap_underflow, OVERFLOW) { READ(block(13), -bad); }
CASE(heap_one_byte, OVERFLOW) { WRITE(block(1), bad); }
CASE(heap_empty, "+" OVERFLOW) { READ(malloc(n(!bad)), 0); }
CASE(heap_far, OVERFLOW) { READ(block(24), bad * 3000); }
CASE(heap_page_sized, OVERFLOW) { READ(block(4093), 4092 + bad); }
CASE(heap_large, OVERFLOW) { WRITE(block(100001), 100000 + bad); }
CASE(heap_huge, OVERFLOW) { WRITE(malloc(n(5000003)), 5000002 + bad); }
CASE(heap_huge_ends_before_page, OVERFLOW) { WRITE(malloc(n((1 << 20) - 3)), (1 << 20) - 4 + bad); }
CASE(heap_huge_underflow, OVERFLOW) { WRITE(malloc(n(5000000)), -bad); }
CASE(heap_int_straddles_end, OVERFLOW) { use(((volatile int *)hide(block(14)))[2 + bad]); }
CASE(heap_unaligned_straddles_end, "+" OVERFLOW) { use(*(volatile int *)hide(block(16) + 12 + bad)); }
CASE(heap_unaligned_straddles_start, OVERFLOW) { use(*(volatile long *)hide(block(16) - 2 * bad)); }
// x86 leaves the last 6 bytes of one alone.
#define LONG_DOUBLE_BYTES (__LDBL_MANT_DIG__ == 64 ? 10 : sizeof(long double))
CASE(heap_long_double, OVERFLOW) { *(volatile long double *)hide(block(16 + LONG_DOUBLE_BYTES - bad) + 16) = 1; }

CASE(heap_vector, OVERFLOW) {
  typedef char vector __attribute__((vector_size(16), aligned(1)));
  *(volatile vector *)hide(block(35) + 19 + bad) = (vector){1};
}

CASE(heap_atomic, OVERFLOW) { __atomic_fetch_add((int64_t *)hide(block(16)) + 1 + bad, 1, __ATOMIC_SEQ_CST); }

struct fields {
  int64_t a;
  int b;
  short c;
  char d;
};

CASE(heap_last_of_several_fields, OVERFLOW) {
  struct fields *f = hide(block(15 - bad));
  f->a++, f->b += 2, f->c += 3, f->d += 4;
  hide(f);
}

CASE(heap_struct_assignment, OVERFLOW) {
  struct { int64_t words[5]; } *to = hide(block(40 - bad)), *from = hide(block(40));
  *to = *from;
  hide(to);
}

CASE(heap_in_loop, OVERFLOW) {
  int *numbers = hide(calloc(100, sizeof(int))), sum = 0;
  for (size_t i = 0, count = n(100 + bad); i < count; i++)
    sum += numbers[i];
  use(sum);
}

CASE(heap_loop_that_never_runs, OVERFLOW) {
  int *total = hide(block(4) + 4), *numbers = hide(calloc(8, sizeof(int)));
  for (size_t i = 0, count = n(8 * bad); i < count; i++)
    *total += numbers[i];
}

CASE(calloc_overflow, OVERFLOW) { READ(calloc(n(3), 7), 20 + bad); }
CASE(realloc_shrinks, OVERFLOW) { READ(realloc(block(100), n(10)), 9 + bad); }
CASE(reallocarray_overflow, OVERFLOW) { READ(reallocarray(NULL, n(5), 3), 14 + bad); }
CASE(aligned_alloc_overflow, OVERFLOW) { WRITE(aligned_alloc(64, n(128)), 127 + bad); }
CASE(memalign_underflow, OVERFLOW) { WRITE(memalign(4096, n(10)), -bad); }
CASE(valloc_overflow, OVERFLOW) { WRITE(valloc(n(4093)), 4092 + bad); }
CASE(pvalloc_overflow, OVERFLOW) { WRITE(pvalloc(n(10)), 4095 + bad); }
CASE(strdup_overflow, OVERFLOW) { READ(strdup(hide("four")), 4 + bad); }
CASE(strndup_overflow, OVERFLOW) { READ(strndup(hide("four"), 2), 2 + bad); }

CASE(posix_memalign_overflow, OVERFLOW) {
  void *p;
  if (posix_memalign(&p, 1 << 20, 5) || (uintptr_t)hide(p) % (1 << 20) || malloc_usable_size(p) != 5)
    abort();
  WRITE(p, 4 + bad);
}

CASE(asprintf_overflow, OVERFLOW) {
  char *s;
  use(asprintf(&s, "%d", 123));
  READ(s, 3 + bad);
}

static char *freed_if(char *p, int bad) {
  if (bad)
    free(hide(p));
  return p;
}

CASE(use_after_free, FREED) { READ(freed_if(block(10), bad), 9); }
CASE(use_after_free_large, FREED) { WRITE(freed_if(block(200000), bad), 150000); }
CASE(use_after_free_huge, FREED) { WRITE(freed_if(malloc(n(9000000)), bad), 8000000); }
CASE(use_after_free_huge_by_kernel, FREED) { use(write(1, freed_if(malloc(n(9000000)), bad) + 10, 1)); }

CASE(use_after_free_between_reads, FREED) {
  int *p = hide(block(8)), first = *p;
  freed_if((char *)p, bad);
  use(first + *p);
}

CASE(use_after_free_in_loop, FREED) {
  int *p = hide(block(8));
  for (int i = 0; i < 3; i++)
    *p += 1, freed_if((char *)p, bad && i == 1);
}

CASE(use_after_free_much_later, FREED) {
  char *p = freed_if(block(64), bad);
  for (int i = 0; i < 20000; i++)
    free(hide(malloc(64)));
  READ(p, 0);
}

CASE(use_after_realloc, FREED) {
  char *old = block(10), *moved = realloc(hide(old), 11);
  READ(bad ? old : moved, 0);
}

CASE(double_free, "double-free") { free(hide(freed_if(block(10), bad))); }
CASE(double_free_huge, "double-free") { free(hide(freed_if(malloc(n(1 << 22)), bad))); }
CASE(realloc_after_free, "double-free") { hide(realloc(hide(freed_if(block(10), bad)), 20)); }
CASE(free_inside_block, "bad-free") { free(hide(block(40) + 16 * bad)); }

CASE(free_of_stack, "bad-free") {
  char local[64];
  free(hide(bad ? local + 32 : NULL));
}

CASE(free_of_global, "bad-free") {
  static char global[64];
  free(hide(bad ? global + 32 : NULL));
}

CASE(uninitialised_pointer, "SEGV") {
  char **slot = hide(bad ? malloc(8) : calloc(1, 8));
  if (*slot)
    READ(*slot, 0);
}

CASE(wild_offset, "SEGV") { READ(block(8), bad ? -(1l << 30) : 0); }
CASE(null_pointer, "SEGV") { READ(bad ? NULL : "", 0); }
CASE(division_by_zero, "FPE") { use(10 / (int)n(!bad)); }

#ifndef NO_SOURCE // which cannot call ASan's interface
CASE(manual_poison, "use-after-poison") {
#if !__has_feature(address_sanitizer)
#error "a pool allocator would not poison"
#endif
  char *pool = block(256);
  ASAN_POISON_MEMORY_REGION(pool, 256);
  ASAN_UNPOISON_MEMORY_REGION(pool + 32, 13);
  READ(pool, 44 + bad);
  ASAN_UNPOISON_MEMORY_REGION(pool, 256);
  if (pool[200] != 'a')
    abort();
}

CASE(annotated_container, "container-overflow") {
  char *storage = block(100);
  __sanitizer_annotate_contiguous_container(storage, storage + 100, storage + 100, storage + 50);
  __sanitizer_annotate_contiguous_container(storage, storage + 100, storage + 50, storage + 61);
  __sanitizer_annotate_contiguous_container(storage, storage + 100, storage + 61, storage + 59);
  READ(storage, 58 + bad);
}

CASE(manual_poison_ends_with_mapping, "use-after-poison") {
  char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASAN_POISON_MEMORY_REGION(page, 4096);
  if (!bad) {
    munmap(page, 4096);
    page = mmap(page, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
  }
  READ(page, 4095);
}
#endif

CASE(mapping_at_fixed_address, OVERFLOW) {
  char *page = mmap((void *)0x10000000, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
  WRITE(page, 4095);
  READ(block(5), 4 + bad);
}

#ifndef NO_SOURCE // where all code is checked
__attribute__((no_sanitize("address"), disable_sanitizer_instrumentation)) NOINLINE static void
copy_unchecked(volatile long *to, const volatile long *from) {
  for (int i = 0; i < 4; i++)
    to[i] = from[i];
}

// Unchecked code may read a redzone, and what it copies from there is plain data.
CASE(copy_of_redzone, OVERFLOW) {
  char *copy = block(32);
  copy_unchecked(hide(copy), hide(block(8)));
  for (int i = 0; i < 32 + bad; i++)
    READ(copy, i);
}
#endif
