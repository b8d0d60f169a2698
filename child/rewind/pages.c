// The snapshot of memory, and the pages that have to be copied back from it.
//
// A forked child shares its pages with the template until it writes them, and
// the kernel's pagemap tells which it has come to own. Such a page is "hot", and
// is restored after every input. Writing any other page takes a fault, so the
// pagemap is read again only when the count of faults has moved.
#include "child/rewind/memory.h"
#include "child/rewind/process.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>

#define MAX_MAPPINGS 4096
#define MAX_HOT (1ul << 16)
#define BATCH 2048ul

// Pages that one odd input made hot are copied for nothing from then on. Their
// number is sampled, and when it has cost many forks' worth the child retires.
#define SAMPLE_EVERY 256
#define TOLERATED_IDLE_PAGES 32

#define PRESENT (1ull << 63)
#define SWAPPED (1ull << 62)
#define FILE_PAGE (1ull << 61)
#define EXCLUSIVE (1ull << 56)

static NOT_REWOUND struct pages {
  uptr mapping_count, tracked_count, page_count, hot_count;
  // These are indexed by the page's place among all tracked ones. A page is known if it is hot, or a guard.
  u8 *copy, *is_known;
  long faults;
  uptr restores, idle_pages;
  struct mapping mappings[MAX_MAPPINGS];
  struct range tracked[2 * MAX_MAPPINGS]; // sorted and disjoint
  struct hot {
    void *page;
    const void *original;
  } hot[MAX_HOT];
  u64 entries[BATCH];
  char text[MAX_MAPPINGS * 256];
} *pages;

static void track(struct range r) {
  r = (struct range){round_down(r.begin, PAGE), round_up(r.end, PAGE)};
  if (r.begin >= r.end)
    return;
  struct range *all = pages->tracked;
  uptr kept = 0;
  for (uptr i = 0; i < pages->tracked_count; i++) {
    if (all[i].begin <= r.end && r.begin <= all[i].end)
      r = (struct range){smaller(r.begin, all[i].begin), larger(r.end, all[i].end)};
    else
      all[kept++] = all[i];
  }
  pages->tracked_count = kept + 1;
  for (; kept && all[kept - 1].begin > r.begin; kept--)
    all[kept] = all[kept - 1];
  all[kept] = r;
}

// Tracks what is not exempt of a range, and the metadata of that.
static void track_unless_exempt(struct range r, u32 from) {
  for (u32 i = from; i < exempt_count && r.begin < r.end; i++) {
    struct range exempt = exempt_ranges[i];
    if (exempt.begin < r.end && r.begin < exempt.end) {
      track_unless_exempt((struct range){r.begin, larger(r.begin, exempt.begin)}, i + 1);
      r.begin = exempt.end;
    }
  }
  if (r.begin < r.end) {
    track(r);
    track(store_metadata_of(r));
  }
}

static bool read_mappings(void) {
  long size = read_text("/proc/self/maps", pages->text, sizeof pages->text);
  for (const char *at = pages->text; *at && pages->mapping_count < MAX_MAPPINGS;) {
    struct mapping *m = &pages->mappings[pages->mapping_count++];
    at = parse_hex(parse_hex(at, &m->range.begin), &m->range.end);
    m->protection = (at[0] == 'r' ? PROT_READ : 0) | (at[1] == 'w' ? PROT_WRITE : 0) | (at[2] == 'x' ? PROT_EXEC : 0);
    m->shared = at[3] == 's';
    uptr offset, major, minor;
    at = parse_hex(parse_hex(parse_hex(at + 5, &offset), &major), &minor);
    if ((m->protection & PROT_WRITE) && !m->shared) {
      // A file's pages must be present to be copied. Those past its end cannot be.
      for (uptr page = m->range.begin; *at != '0' && page < m->range.end; page += PAGE)
        (void)readable(page);
      track_unless_exempt(m->range, 0);
    }
    while (*at && *at != '\n')
      at++;
    at += *at != 0;
  }
  return size > 0 && (uptr)size < sizeof pages->text - 1 && pages->mapping_count < MAX_MAPPINGS;
}

struct wiping {
  const char *flag;
  struct range mapping; // which the lines are about
};

static void wipe_if_flagged(const char *line, void *state) {
  struct wiping *w = state;
  if (*line < 'A' || *line > 'Z')
    parse_hex(parse_hex(line, &w->mapping.begin), &w->mapping.end);
  else if (starts_with(line, "VmFlags:") && *text_after(line, w->flag))
    SYS(madvise, w->mapping.begin, w->mapping.end - w->mapping.begin, MADV_DONTNEED);
}

// Empties the mappings that have this among their flags. Only the long list of mappings shows those, and it puts a
// space before and after each.
static void wipe_mappings(const char *flag) {
  // An emulator's list is not the kernel's.
  if (host.follows_spawns)
    each_line_of("/proc/self/smaps", wipe_if_flagged, &(struct wiping){flag});
}

static bool open_pagemap(void) {
  long fd = SYS(open, "/proc/self/pagemap", O_RDONLY);
  bool opened = fd >= 0 && SYS(dup3, fd, FD_PAGEMAP, O_CLOEXEC) == FD_PAGEMAP;
  SYS(close, fd);
  return opened;
}

static uptr read_entries(uptr begin, uptr end) {
  long size = (long)(smaller((end - begin) / PAGE, BATCH) * sizeof(u64));
  u64 offset = (host.address_base + begin) / PAGE * sizeof(u64);
  return SYS(pread64, FD_PAGEMAP, pages->entries, size, OFFSET_ARGUMENTS(offset)) == size ? size / sizeof(u64) : 0;
}

// Visits the tracked pages that are not known, and are swapped out or have these bits in their entry. The pagemap calls
// a guard page swapped too, which faults though its mapping is writable. Linux 6.13 has no bit to tell the two apart.
INLINE bool each_page(u64 mask, u64 wanted, bool finds_guards, bool (*visit)(void *page, uptr index)) {
  uptr index = 0;
  for (const struct range *r = pages->tracked; r < pages->tracked + pages->tracked_count; r++) {
    for (uptr at = r->begin; at < r->end;) {
      uptr count = read_entries(at, r->end);
      if (!count)
        return false;
      for (uptr i = 0; i < count; i++) {
        bool is_swapped = pages->entries[i] & SWAPPED;
        if (((pages->entries[i] & mask) != wanted && !is_swapped) || pages->is_known[index + i])
          continue;
        if (finds_guards && is_swapped && !readable(at + i * PAGE))
          pages->is_known[index + i] = true;
        else if (!visit((void *)(at + i * PAGE), index + i))
          return false;
      }
      at += count * PAGE;
      index += count;
    }
  }
  return true;
}

static bool same_page(const u64 *a, const u64 *b) {
  u64 difference = 0;
  for (uptr i = 0; i < PAGE / sizeof *a; i++)
    difference |= a[i] ^ b[i];
  return !difference;
}

// A zero page is not copied, and so takes no memory.
static bool save_page(void *page, uptr index) {
  if (!same_page(page, (u64 *)(pages->copy + index * PAGE)))
    copy_bytes(pages->copy + index * PAGE, page, PAGE);
  return true;
}

static bool make_hot(void *page, uptr index) {
  if (pages->hot_count == MAX_HOT)
    return false;
  pages->is_known[index] = true;
  pages->hot[pages->hot_count++] = (struct hot){page, pages->copy + index * PAGE};
  return true;
}

// No guard can be added later, since a child gives up at such advice on a mapping of the snapshot.
static bool save_pages(u64 mask, u64 wanted) {
  return SYS(mprotect, pages->copy, pages->page_count * PAGE, PROT_READ | PROT_WRITE) == 0 &&
         each_page(mask, wanted, true, save_page) &&
         SYS(mprotect, pages->copy, pages->page_count * PAGE, PROT_READ) == 0;
}

static bool copy_pages(void) {
  for (uptr i = 0; i < pages->tracked_count; i++)
    pages->page_count += (pages->tracked[i].end - pages->tracked[i].begin) / PAGE;
  pages->copy = reserve(0, pages->page_count * PAGE, PROT_READ);
  pages->is_known = reserve(0, pages->page_count, PROT_READ | PROT_WRITE);
  return save_pages(PRESENT, PRESENT);
}

bool pages_snapshot(void) {
  pages = reserve_not_rewound(sizeof *pages);
  // A fork finds zeros where the program has asked for MADV_WIPEONFORK, and so must each input.
  wipe_mappings(" wf");
  bool saved = read_mappings() && open_pagemap() && copy_pages();
  SYS(close, FD_PAGEMAP);
  return saved;
}

// The snapshot holder only sleeps. It shares the child's pages as the template did, so that the pagemap again shows
// which ones an input writes. It is a child of the template, and ends with the child's process group.
static bool start_snapshot_holder(void) {
  long pid = SYS(clone, CLONE_PARENT | SIGCHLD, 0);
  if (pid == 0) {
    block_all_signals();
    SYS(prctl, PR_SET_NAME, "sanshift-holder");
    SYS(prctl, PR_SET_PDEATHSIG, SIGKILL);
    close_descriptors(0, ~0u);
    SYS(madvise, heap.floor, heap.huge_top - heap.floor, MADV_DONTNEED);
    for (;;)
      SYS(pause, 0);
  }
  return pid > 0;
}

bool pages_snapshot_again(void) {
  SYS(munmap, pages->copy, pages->page_count * PAGE);
  SYS(munmap, pages->is_known, pages->page_count);
  pages->mapping_count = pages->tracked_count = pages->page_count = pages->hot_count = 0;
  pages->faults = pages->restores = pages->idle_pages = 0;
  // The state behind the vDSO's getrandom is droppable at any time. If it were kept, all inputs would draw the same.
  wipe_mappings(" dp");
  return read_mappings() && copy_pages() && start_snapshot_holder();
}

// The fork itself has written a few pages, as for the thread's id, and those are saved again. The write to errno tests
// whether this kernel's pagemap shows such pages at all.
bool pages_adopt(void) {
  *(volatile int *)&errno = errno;
  return open_pagemap() && read_entries((uptr)&errno, (uptr)&errno + PAGE) && (pages->entries[0] & EXCLUSIVE) &&
         save_pages(PRESENT | FILE_PAGE | EXCLUSIVE, PRESENT | EXCLUSIVE);
}

static bool worth_keeping(void) {
  uptr idle = 0;
  for (const struct hot *h = pages->hot; h < pages->hot + pages->hot_count; h++)
    idle += same_page(h->page, h->original);
  pages->idle_pages += (larger(idle, TOLERATED_IDLE_PAGES) - TOLERATED_IDLE_PAGES) * pages->restores;
  pages->restores = 0;
  return pages->idle_pages < host.pages_per_child;
}

static long count_faults(void) {
  struct rusage usage = {0};
  SYS(getrusage, RUSAGE_SELF, &usage);
  return usage.ru_minflt + usage.ru_majflt;
}

static bool find_hot(void) { return each_page(PRESENT | FILE_PAGE | EXCLUSIVE, PRESENT | EXCLUSIVE, false, make_hot); }

bool pages_note_written(void) {
  long faults = count_faults();
  if (faults != pages->faults && !find_hot())
    return false;
  pages->faults = faults;
  return true;
}

// A subprocess on our own memory, as posix_spawn makes one, writes pages without adding to our count of faults.
bool pages_survey(void) { return trap_is_armed() && !children_may_live() && pages_note_written(); }

uptr page_written(uptr index) { return index < pages->hot_count ? (uptr)pages->hot[index].page : 0; }

bool pages_restore(long faults) {
  bool faulted = faults != pages->faults || children_may_live();
  if (faulted && !find_hot())
    return false;
  if (++pages->restores >= larger(8, SAMPLE_EVERY * 64 / (pages->hot_count + 64)) && !worth_keeping())
    return false;
  for (const struct hot *h = pages->hot; h < pages->hot + pages->hot_count; h++)
    copy_bytes(h->page, h->original, PAGE);
  if (faulted) // counting the faults that this has taken itself
    pages->faults = count_faults();
  return true;
}

const struct mapping *mapping_at_snapshot(struct range r) {
  for (const struct mapping *m = pages->mappings; m < pages->mappings + pages->mapping_count; m++)
    if (m->range.begin < r.end && r.begin < m->range.end)
      return m;
  return 0;
}

static uptr first_with(struct range r, u64 bits) {
  for (uptr count; r.begin < r.end && (count = read_entries(r.begin, r.end)); r.begin += count * PAGE)
    for (uptr i = 0; i < count; i++)
      if (pages->entries[i] & bits)
        return r.begin + i * PAGE;
  return r.begin;
}

uptr first_touched(struct range r) { return first_with(r, PRESENT | SWAPPED); }
bool may_hold_guard(struct range r) { return first_with(r, SWAPPED) != r.end; }
