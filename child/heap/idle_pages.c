// In a process that runs many inputs, the pages of huge chunks stay when they go out of use, and are only made
// inaccessible. Wiping one for the next input costs a tenth of faulting it in again.
#include "child/heap/heap.h"

// Only those at the top stay, where each input's first chunks lie.
#define KEPT_SPACE MIB(64)
// A larger chunk would wipe and hide all of those, however little it uses.
#define LARGEST_KEPT (KEPT_SPACE / 2)
// pages_reuse stops wiping, and returns the rest to the kernel, once it has met this many more blank pages than written
// ones.
#define TOLERATED_BLANK 16
#define LEAST_MOVED MIB(2)
#define POPULATE_FOR_WRITING 23 // MADV_POPULATE_WRITE, which older headers lack

// Where the kept pages begin. None is kept with tokens, which lie in the memory itself, or under an emulator, which
// sees no access that faults.
static uptr kept_from(void) {
  bool keeps = (HEAP_PERSISTS ? UNDER_LIBFUZZER : mailbox->reuse) && !store_traits.in_band && !host.checks_afterwards;
  return keeps ? heap.huge_top - KEPT_SPACE : heap.huge_top;
}

static bool map_afresh(struct range r, int protection) {
  return !call_failed(
      SYS(mmap, r.begin, r.end - r.begin, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0));
}

void pages_hide(struct range r) {
  uptr kept = smaller(larger(r.begin, kept_from()), r.end);
  if (kept < r.end && SYS(mprotect, kept, r.end - kept, PROT_NONE) < 0)
    kept = r.end;
  if (r.begin < kept)
    map_afresh((struct range){r.begin, kept}, PROT_NONE);
}

static bool is_blank(const u64 *page) {
  for (const u64 *at = page; at < page + PAGE / sizeof *at; at += 8)
    if (at[0] | at[1] | at[2] | at[3] | at[4] | at[5] | at[6] | at[7])
      return false;
  return true;
}

// Testing first is cheap: a page that was never written is the kernel's shared zero page, which is in the cache.
void pages_wipe(struct range r) {
  uptr unwiped = r.begin;
  for (uptr page = round_up(r.begin, PAGE); page + PAGE <= r.end; page += PAGE) {
    if (is_blank((const u64 *)page)) {
      fast_set((void *)unwiped, 0, page - unwiped);
      unwiped = page + PAGE;
    }
  }
  fast_set((void *)unwiped, 0, r.end - unwiped);
}

static void let_go(uptr begin, uptr end) {
  if (begin < end)
    SYS(madvise, begin, end - begin, MADV_DONTNEED);
}

void pages_reuse(struct range r) {
  long spare_blanks = TOLERATED_BLANK;
  uptr at = larger(r.begin, kept_from()), wiped_to = at;
  while (at < r.end && spare_blanks > 0) {
    // An initialiser would call memset while the heap is starting. Before glibc 2.34, looking that up allocates.
    u8 resident[2048];
    uptr count = smaller((r.end - at) / PAGE, sizeof resident);
    if (SYS(mincore, at, count * PAGE, resident) < 0)
      break;
    for (uptr i = 0; i < count; i++, at += PAGE) {
      for (; i + 16 < count && !any_nonzero(resident + i); i += 16)
        at += 16 * PAGE;
      if (!(resident[i] & 1)) // NOLINT(clang-analyzer-core.UndefinedBinaryOperatorResult): mincore has filled it
        continue;
      let_go(wiped_to, at); // those may be swapped out
      wiped_to = at + PAGE;
      bool blank = is_blank((const u64 *)at);
      spare_blanks += blank ? -1 : 1;
      if (!blank)
        fast_set((void *)at, 0, PAGE);
    }
  }
  let_go(wiped_to, r.end);
}

bool pages_open(struct range r) {
  if (r.end - r.begin > LARGEST_KEPT && r.end > kept_from())
    return map_afresh(r, PROT_READ | PROT_WRITE);
  if (SYS(mprotect, r.begin, r.end - r.begin, PROT_READ | PROT_WRITE) < 0)
    return false;
  pages_reuse(r);
  return true;
}

// Copying would touch every page of a chunk that the program has barely used. Only huge chunks lie in that range, and
// each begins on a page, as mremap needs.
uptr pages_move(uptr to, uptr from, uptr size) {
  struct range since_snapshot = {heap.huge_floor, heap.huge_top};
  size = round_down(size, PAGE);
  if (size < LEAST_MOVED || store_traits.in_band || host.checks_afterwards || !holds(since_snapshot, from) ||
      !holds(since_snapshot, to))
    return 0;
  return SYS(mremap, from, size, size, MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP, to) == (long)to ? size : 0;
}

// One large page costs a tenth of the small ones that it stands for. The advice is taken back at once, since the next
// chunk in this place may hardly be touched.
void pages_expect_writes(struct range r) {
  uptr begin = round_up(r.begin, LARGE_PAGE), end = round_down(r.end, LARGE_PAGE);
  if (begin >= end || begin < heap.huge_floor || end > heap.huge_top || host.checks_afterwards)
    return;
  SYS(madvise, begin, end - begin, MADV_HUGEPAGE);
  SYS(madvise, begin, end - begin, POPULATE_FOR_WRITING);
  SYS(madvise, begin, end - begin, MADV_NOHUGEPAGE);
}
