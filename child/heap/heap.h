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
#ifdef LIBFUZZER
#define UNDER_LIBFUZZER true
#else
#define UNDER_LIBFUZZER false
#endif
#define HEAP_PERSISTS (UNDER_LIBFUZZER || IS_ALONE)

// A larger block gets pages of its own. In a persistent heap the second limit holds, unless the block is to be zeroed.
#define HUGE_SIZE KIB(250)
#define PERSISTENT_HUGE_SIZE KIB(1020)
#define MIN_ALIGNMENT 16ul
#define LARGE_PAGE MIB(2)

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
  uptr least_redzone, most_redzone;
  // Requests from this size on take the slow way, through watch.c. With 0, releases do too.
  uptr watched_from;
  bool is_sparse; // a private copy of the mailbox's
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
// An alignment of 0 was not asked for. The size must be within the limit. Reports name `function` as the one called.
void *heap_allocate(uptr size, uptr alignment, u32 origin, bool zeroed, const char *function);
void heap_release(uptr pointer, struct release how, const char *function);
// Finds the allocation whose chunk holds the address.
bool heap_find(uptr address, struct allocation *out);
// For these three the caller holds heap_lock.
void heap_amend(const struct allocation *live); // takes its origin and its stack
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

// watch.c: what is done for an allocation only if it is large, or if the program or an option asks for it.
// As heap_allocate and heap_release. The first refuses a request that is too big.
void *allocate_watched(uptr size, uptr alignment, u32 origin, bool zeroed, const char *function);
void release_watched(uptr pointer, struct release how, const char *function);
// No limit on a request, ours or libFuzzer's, can be lower.
#define LEAST_LIMIT MIB(1)
void watch_start(void);
// Either function may be null.
struct watcher {
  void (*request)(const void *pointer, uptr size), (*release)(const void *pointer);
};
#define MOST_WATCHERS 6
void watcher_add(struct watcher w);
// If set, it is asked first, and may keep a block from being released.
extern int (*release_objector)(const void *pointer);
uptr heap_live_bytes(void);

INLINE void *allocate_checked(uptr size, uptr alignment, u32 origin, bool zeroed, const char *function) {
  void *pointer = LIKELY(size < heap.watched_from && alignment < LEAST_LIMIT)
                      ? heap_allocate(size, alignment, origin, zeroed, function)
                      : allocate_watched(size, alignment, origin, zeroed, function);
  if (UNLIKELY(detects_leaks))
    leaks_note_allocation((uptr)pointer, (uptr)__builtin_return_address(0));
  return pointer;
}

INLINE void release_checked(void *pointer, struct release how, const char *function) {
  if (pointer && LIKELY(heap.watched_from))
    heap_release((uptr)pointer, how, function);
  else if (pointer)
    release_watched((uptr)pointer, how, function);
}

// malloc.c
// malloc, on behalf of a function such as strdup.
void *malloc_as(const char *function, uptr size);
// Reports a request that cannot be served, or gives null where the options allow that.
COLD void *refuse_request(const char *function, u32 bug, uptr size, uptr other, int error);
// Finds the live allocation that begins at a pointer.
bool find_live(const void *pointer, struct allocation *out);
// As heap_find, but it takes the lock.
bool find_around(uptr address, struct allocation *out);
_Noreturn void heap_exhausted(uptr size);
// Reports a release that does not match the allocation, which may be null.
// Returns whether the allocation can be released all the same.
bool release_allowed(uptr pointer, const struct allocation *a, struct release how, const char *function);
void take_over_allocator(void);

// huge.c; the caller holds heap_lock.
void huge_start(void);
void huge_snapshot(void);
uptr huge_allocate(struct allocation a);
bool huge_find(uptr address, struct allocation *out);
void huge_release(uptr pointer, u32 freed_at);
void huge_each_live(void (*visit)(const struct allocation *));
struct allocation *huge_record_of(uptr pointer);
uptr huge_bytes(void);
void huge_undo(void);

// sparse.c
INLINE u64 suspect_bit(uptr size) { return 1ull << (size * RULE_FACTOR >> 58); }
bool is_suspect(uptr size);
// What a block's chunk has to hold besides the usual, which may make it a huge one. The caller holds heap_lock.
uptr sparse_padding(uptr size);
// The same for each side of a huge chunk.
uptr sparse_margin(uptr size);
void sparse_snapshot(void);

// idle_pages.c
// The first makes memory inaccessible. Once it is accessible again, the second makes it read as zero.
void pages_hide(struct range r);
void pages_reuse(struct range r);
// Makes a hidden chunk accessible, and has it read as zero.
bool pages_open(struct range r);
// Sets memory to zero, and leaves pages alone that are so already.
void pages_wipe(struct range r);
// Remaps the first pages of a huge chunk into another, and returns their size, which may be 0.
uptr pages_move(uptr to, uptr from, uptr size);
// Comes before every byte of a range is written.
void pages_expect_writes(struct range r);

// traces.c: the stack traces of allocations. A persistent heap always saves them, and any other only while
// records_stacks is set.
#define MAX_TRACE_IDS (HIDDEN_FROM_EMULATOR / sizeof(uptr))
#define SAVED_DEPTH 30
void traces_start(void);
void traces_snapshot(void);
u32 trace_save(const char *function);
void trace_load(u32 id, struct trace *out);
// The first notes that this thread is making another. The second gives the id of that stack, or 0.
void trace_thread(u32 number);
u32 trace_of_thread(u32 number);

// checks.c. `function` is the libc function that the report is to name.
// A read of a whole string. If that has no terminator, its size is given up to the first bad byte: the rest is chance.
#define ACCESS_TEXT (ACCESS_WRITE + 1)
COLD void report_access(const char *function, uptr bad, uptr size, u32 access);
_Noreturn void die_of_instruction(uptr address, u32 how);
// check_range is both of the others. check_touched suffices for memory that this process is about to touch, since an
// unmapped page then faults. check_mapped finds a freed huge chunk, on which a system call would merely fail.
void check_range(const char *function, const void *pointer, uptr size, u32 access) NAMED_AS_ASANS(check_range);
void check_touched(const char *function, const void *pointer, uptr size, u32 access) NAMED_AS_ASANS(check_touched);
void check_mapped(const char *function, const void *pointer, uptr size, u32 access) NAMED_AS_ASANS(check_mapped);
void check_overlap(const char *function, const void *a, uptr a_size, const void *b, uptr b_size)
    NAMED_AS_ASANS(check_overlap);

// describe.c
void describe_object(uptr address, struct nearest_object *out);
// Adds what lies at a finding's addresses, and where its threads come from.
void describe_finding(struct finding *f);

// listeners.c: the program's own part in its reports.
// As __sanitizer_set_report_fd and __sanitizer_set_report_path choose them.
void report_to_descriptor(int fd);
void report_to_path(const char *prefix);
// The file of the second, which this opens, or else null.
const char *report_path(void);
// Where the program prints what it has of a report.
extern int report_fd;
void print_report(const char *text);
extern void (*report_callback)(const char *text);
bool listens_to_summary(void);
// These come before and after a finding or question is explained.
u32 listeners_prepare(u32 bug);
void listeners_tell(u32 listeners);

// finding.c
// A panic of Rust's, as it was when it began.
struct panic {
  u8 message[sizeof block->reports.findings->message];
  struct trace trace;
};
struct bug_info {
  u32 bug, access;
  uptr address, size, other, other2;
  const char *function;
  int signal;
  uptr pc, bp, sp; // of a signal
  bool recoverable;
  // The array that an access has left without touching a redzone, if any.
  const struct array_site *array;
  uptr array_offset, array_size;
  const struct panic *panic;
};
// Returns only if the program is to carry on after the finding.
COLD void report(struct bug_info s);
// Returns false if the parent has suppressed some of the list, so that the search is to be done again.
COLD bool report_leaks(const struct leak_list *list, bool recoverable);
_Noreturn void die_of_finding(u32 exit_code);
// As __sanitizer_set_death_callback sets it.
extern void (*death_callback)(void);
// With the option coverage, this is called after it.
extern void (*save_coverage)(void);
// If set, it is called first for a finding that needs no report, and may end the input itself.
extern void (*finding_watcher)(u32 bug);
// If set, it is called before a finding that would end the process, while no lock is held for that. It need not return.
extern void (*crash_watcher)(const struct bug_info *s);
// The finding that is being reported, or else the last one. Before the first, its sp is 0.
extern struct bug_info last_finding;
// Set by whoever is first to report the end of this process: we, or libFuzzer.
extern bool ending;
// A question travels to the parent as a finding. The caller fills in the one that open_question returns, and
// ask_parent waits for the answer, which stays valid until close_question.
struct finding *open_question(u32 question);
void ask_parent(void);
void close_question(void);
// Under a fuzzer nobody answers.
INLINE bool can_ask(void) { return !block->options.serve && (has_parent || IS_ALONE); }
// Opens a question about a bug, which it describes as a report would.
struct finding *open_question_about(u32 question, const struct bug_info *s);

// suppressions.c
// Whether the user has asked not to hear of a finding. Otherwise the key may be set, for the parent to suppress it by.
bool finding_is_suppressed(const struct bug_info *s, u64 *key);

// profile.c
// Lists the stack traces with the most live bytes, until they make up the percentage. The list goes with the finding.
void heap_profile(struct finding *f, uptr percent, uptr most);

// stall.c
void stall_listen(void);
// Tells the parent of the allocation that has found the heap full.
void stall_tell_request(uptr size);
