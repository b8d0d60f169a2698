// The allocator, the checks of accesses, and the recording of findings. README.md has the design.
#pragma once

#include "child/heap/hooks.h"
#include "child/heap/store.h"
#include "child/replace/replace.h"
#include "child/stacks/stacks.h"

// Only the variant that serves the profiler's samples counts.
#ifdef COUNTING
#define COUNT(counter) (block->run.counter++)
#else
#define COUNT(counter) ((void)0)
#endif

// Under libFuzzer and in a checked program nothing is rewound, so one heap persists, and warm pages are worth keeping.
#if defined(LIBFUZZER) || defined(ALONE)
#define HEAP_PERSISTS true
#else
#define HEAP_PERSISTS false
#endif

// Only libFuzzer watches allocations, by the hooks watch_request and watch_release.
#ifdef LIBFUZZER
#define IS_WATCHED(size) UNLIKELY((size) >= heap.watched_from)
#else
#define IS_WATCHED(size) false
#endif

// A larger block gets pages of its own. In a persistent heap the second limit holds, unless the block is to be zeroed.
#define HUGE_SIZE KIB(250)
#define PERSISTENT_HUGE_SIZE KIB(1020)
#define MIN_ALIGNMENT 16ul

// Like ASan, we fill the start of new memory, so that an uninitialised pointer
// faults and an unterminated string runs into the redzone.
#define FILL_BYTE 0xbe
#define FILL_LIMIT 4096ul

// heap.c
// begin <= floor <= frontier <= committed <= huge_floor <= huge_top <= end
extern struct heap {
  uptr begin, end;
  uptr floor;      // small chunks below it date from before the snapshot
  uptr frontier;   // spans of small chunks end here
  uptr committed;  // accessible, and poisoned, up to here
  uptr huge_floor; // huge chunks begin here
  uptr huge_top;   // and those above this date from before the snapshot
  // The epoch advances when a search for leaks has reached every block. Blocks of the current one are new, others old.
  u32 epoch;
  uptr new_blocks;    // how many new ones are live
  bool disturbed;     // an old block has been freed, or memory poisoned by hand
  bool unmapped;      // an old block's memory may be gone
  uptr live, ignored; // blocks, and those of them that are never a leak
  uptr least_redzone;
  // watch_request is called from this size on. With 0, watch_release is called too.
  uptr watched_from;
} heap;

// Higher modules set these. The last means that the program has a handler for SIGSEGV.
extern bool runtime_started, detects_leaks, program_handles_faults;
// Whoever needs several takes them in this order. The last three are held across the program's forks.
extern u32 report_lock, traces_lock, heap_lock, store_lock;

// What is known of an allocation.
struct allocation {
  uptr begin, size, alignment;
  u32 origin;
  bool freed;
  u32 allocated_at, freed_at; // ids of stack traces
  u32 epoch;                  // while it is live
};
// The epoch of a block that is never a leak, and keeps alive what it points to.
#define EPOCH_IGNORED 0

// The arguments of free or delete. A size or alignment of 0 was not given.
struct release {
  u32 origin;
  uptr size, alignment;
};

void heap_start(struct range space);
// After it, all that an input allocates lies above the floor, where no page has to be restored. It changes
// the addresses of later blocks, so only the first snapshot does it.
void heap_close_spans(void);
void heap_snapshot(void);
// An alignment of 0 was not asked for. The size must be within the limit.
void *heap_allocate(uptr size, uptr alignment, u32 origin, bool zeroed);
void heap_release(uptr pointer, struct release how);
// Finds the allocation whose chunk holds the address.
bool heap_find(uptr address, struct allocation *out);
// For these two the caller holds heap_lock.
void heap_each_live(void (*visit)(const struct allocation *));
void heap_ignore(const struct allocation *live);
void heap_note_peak(void);
// Empties the quarantine of small chunks, and gives the kernel the spans that are then unused.
void heap_purge(void);
// A rewind calls the first before it restores memory, and the second after.
// The first returns false when the child has grown too big to be worth keeping.
bool heap_undo(void);
void heap_restored(void);

INLINE void count_release(u32 epoch) {
  heap.live--;
  heap.ignored -= epoch == EPOCH_IGNORED;
  heap.new_blocks -= epoch == heap.epoch;
  heap.disturbed |= epoch != heap.epoch;
}

// malloc.c
// As heap_allocate, but it refuses a request that is too big.
void *allocate_any(uptr size, uptr alignment, u32 origin, bool zeroed);
INLINE void *allocate_checked(uptr size, uptr alignment, u32 origin, bool zeroed) {
  void *pointer = allocate_any(size, alignment, origin, zeroed);
  if (UNLIKELY(detects_leaks))
    leaks_note_allocation((uptr)pointer, (uptr)__builtin_return_address(0));
  return pointer;
}
_Noreturn void heap_exhausted(uptr size);
// Reports a release that does not match the allocation, which may be null.
// Returns whether the allocation can be released all the same.
bool release_allowed(uptr pointer, const struct allocation *a, struct release how);
void take_over_allocator(void);

// huge.c; the caller holds heap_lock.
void huge_start(void);
void huge_snapshot(void);
uptr huge_allocate(struct allocation a);
bool huge_find(uptr address, struct allocation *out);
void huge_release(uptr pointer, u32 freed_at);
void huge_each_live(void (*visit)(const struct allocation *));
void huge_ignore(uptr pointer);
void huge_undo(void);

// idle_pages.c
// The first makes memory inaccessible. Once it is accessible again, the second makes it read as zero.
void pages_hide(struct range r);
void pages_reuse(struct range r);
// Sets memory to zero, and leaves pages alone that are so already.
void pages_wipe(struct range r);
// Remaps the first pages of a huge chunk into another, and returns their size, which may be 0.
uptr pages_move(uptr to, uptr from, uptr size);

// traces.c: the stack traces of allocations, which are saved only while records_stacks is set.
#define MAX_TRACE_IDS (HIDDEN_FROM_EMULATOR / sizeof(uptr))
#define SAVED_DEPTH 30
void traces_start(void);
void traces_snapshot(void);
u32 trace_save(void);
void trace_load(u32 id, struct trace *out);

// checks.c. `function` is the libc function that the report is to name.
COLD void report_access(const char *function, uptr bad, uptr size, u32 access);
_Noreturn void die_of_instruction(uptr address, u32 how);
// check_range is both of the others. check_touched suffices for memory that this process is about to touch, since an
// unmapped page then faults. check_mapped finds a freed huge chunk, on which a system call would merely fail.
void check_range(const char *function, const void *pointer, uptr size, u32 access);
void check_touched(const char *function, const void *pointer, uptr size, u32 access);
void check_mapped(const char *function, const void *pointer, uptr size, u32 access);
void check_overlap(const char *function, const void *a, uptr a_size, const void *b, uptr b_size);

// finding.c
struct bug_info {
  u32 bug, access;
  uptr address, size, other, other2;
  const char *function;
  int signal;
  uptr pc, bp, sp; // of a signal
  bool recoverable;
};
// Returns only if the program is to carry on after the finding.
COLD void report(struct bug_info s);
// Returns false if the parent has suppressed some of the list, so that the search is to be done again.
COLD bool report_leaks(const struct leak_list *list, bool recoverable);
_Noreturn void die_of_finding(u32 exit_code);
// As __sanitizer_set_death_callback sets it.
extern void (*death_callback)(void);
// If set, it is called first for a finding that needs no report, and may end the input itself.
extern void (*finding_watcher)(u32 bug);
// Where a checked program prints its reports.
extern int report_fd;
// Set by whoever is first to report the end of this process: we, or libFuzzer.
extern bool ending;
// A question travels to the parent as a finding. The caller fills in the one that open_question returns, and
// ask_parent waits for the answer, which stays valid until close_question.
struct finding *open_question(u32 question);
void ask_parent(void);
void close_question(void);

// profile.c
// Lists the stack traces with the most live bytes, until they make up the percentage. The list goes with the finding.
void heap_profile(struct finding *f, uptr percent, uptr most);

// stall.c
void stall_listen(void);
// Tells the parent of the allocation that has found the heap full.
void stall_tell_request(uptr size);
