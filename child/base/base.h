// What all code inside the target builds on: the control block, memory of its
// own, and the two ways in which the runtime ends a process.
#pragma once

#include "child/base/kernel.h"
#include "child/host/host.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>

// The kernel's struct sigaction.
struct kernel_action {
  uptr handler, flags, restorer;
  u64 mask __attribute__((packed));
};
// Gives a signal its default action, and raises it.
void die_of(int signal);
void install_handler(int signal, void *handler, uptr flags, struct kernel_action *old);

// Returns where the copy ends.
u8 *copy_text(u8 *to, uptr capacity, const char *text);
// The same for a number's digits, which take up to 20 bytes.
u8 *copy_number(u8 *to, uptr number);
uptr text_size(const char *text);
bool same_text(const char *a, const char *b);
bool starts_with(const char *text, const char *start);
// Gives what follows the first label in a text, or else the text's end.
const char *text_after(const char *text, const char *label);
// Counts the entries before the null that ends a list such as environ. The list itself may be null.
uptr list_length(char *const list[]);
// Returns where the next field begins.
const char *parse_hex(const char *at, uptr *value);
const char *parse_wide_hex(const char *at, u64 *value);
const char *parse_number(const char *at, int *number);
// Reads as much of a file as fits before a final 0, and gives its size.
long read_text(const char *path, char *text, uptr capacity);
// The same for a file in the folder that /proc has of a thread.
long read_of_task(long task, const char *name, char *text, uptr capacity);
// Visits the lines of a file of any size, each without its newline and cut to 159 bytes.
void each_line_of(const char *path, void (*visit)(const char *line, void *state), void *state);

void close_descriptors(u32 first, u32 last);

// What getdents64 gives.
struct __attribute__((may_alias)) folder_entry {
  u64 inode, offset;
  unsigned short size;
  u8 type;
  char name[];
};
// Visits the entries of a folder of /proc whose names are numbers, but for the descriptor that reads it.
void each_number_in(const char *folder, void (*visit)(int number));

extern char __start_sanshift_text[], __stop_sanshift_text[];
INLINE struct range runtime_code(void) {
  return (struct range){(uptr)__start_sanshift_text, (uptr)__stop_sanshift_text};
}

extern NOT_REWOUND struct block *block;
extern NOT_REWOUND struct mailbox *mailbox;
// A checked program never has a parent. child/alone takes that part.
#ifdef ALONE
#define IS_ALONE true
#else
#define IS_ALONE false
#endif
// False for a variant that was started on its own. It then has a private block.
extern bool has_parent;
// A private copy of mailbox->explain, which saves forked children a page fault.
extern bool explaining;
// Allocations record their stack traces, for a report or for the rules that suppress leaks.
extern bool records_stacks;
void block_attach(void);
// The pid of the process that the parent has started, until it has become a template. Otherwise 0.
extern long template_to_be;
// The file offset of FD_BLOCK tells a restarted program its mailbox, and whether it may become a template. This gives
// that offset. The parent leaves it at 0.
long block_offset(bool may_serve);

// Tells the parent why the execution ends. Nothing takes the place of a finding, which another process may have made.
void note_cause(u32 cause);
// The same, and ends the process.
_Noreturn void end_run(u32 cause);
// Tells the parent of an UNSTEADY_* thing that the program uses. It seldom writes, which would cost a fork a page
// fault.
INLINE void note_unsteady(u32 thing) {
  if (block && UNLIKELY(!(block->run.unsteady & thing)))
    __atomic_or_fetch(&block->run.unsteady, thing, __ATOMIC_RELAXED);
}
// Ends the process because sanshift failed. The message completes "the variant ...", and gives cause and cure.
_Noreturn void fail(const char *message);
// How glibc ends a program whose fortified call would overflow.
_Noreturn void __chk_fail(void);
void print_text(const char *text);
long read_through_signals(int fd, void *to, uptr size);

// Spin locks, which cost nothing until the program starts a thread.
INLINE void lock(u32 *word) {
  if (UNLIKELY(!is_single_threaded()))
    while (__atomic_exchange_n(word, 1, __ATOMIC_ACQUIRE))
      SYS(sched_yield, 0);
}
INLINE void unlock(u32 *word) { __atomic_store_n(word, 0, __ATOMIC_RELEASE); }

#define STACK_POINTER() ((uptr)__builtin_frame_address(0))

// Tests an aligned word without faulting: rt_sigprocmask reads its mask before it rejects the invalid operation.
INLINE bool readable(uptr word) { return HOST_SYS(rt_sigprocmask, -1, (u8 *)word, 0, 8) != -EFAULT; }

// Changes code that is mapped for reading and executing.
bool write_code(void *to, const void *from, uptr size);
INLINE bool write_patch(struct patch p) { return write_code(p.at, p.bytes, p.size); }

// A reservation of this size or more bypasses QEMU, so /proc/self/maps omits it, and a rewind leaves it alone until it
// is made accessible.
#define HIDDEN_FROM_EMULATOR MIB(128)
// Maps zeroed private memory, at the address if one is given, or fails.
void *reserve(uptr address, uptr size, int protection);
// If set, it is called for each such mapping, so that a rewinding child can undo it.
extern void (*reserve_watcher)(uptr begin, uptr size);

// A rewind restores all private writable memory but these ranges, whose owners restore them or need not.
void exempt_from_rewind(uptr begin, uptr end);
// Zeroed memory that is exempt. The pointer to it must be declared NOT_REWOUND.
void *reserve_not_rewound(uptr size);
extern struct range exempt_ranges[48];
extern u32 exempt_count;

// Memory that only grows, and whose every byte is written before it is read.
// What was added since the snapshot therefore needs no restoring.
struct arena {
  uptr begin, next, end;
};
void arena_start(struct arena *arena, uptr capacity);
INLINE void arena_snapshot(const struct arena *arena) { exempt_from_rewind(round_up(arena->next, PAGE), arena->end); }

// An emulator would take /proc itself from the guest's own root, where it is empty.
#define PROC_FOLDER "/proc/self/.."

INLINE bool same_inode(const struct stat *a, const struct stat *b) {
  return a->st_ino == b->st_ino && a->st_dev == b->st_dev;
}

// Returns the mask that was in force.
INLINE u64 block_all_signals(void) {
  u64 old = 0;
  SYS(rt_sigprocmask, SIG_SETMASK, &(u64){~0ull}, &old, 8);
  return old;
}
