#include "child/base/base.h"
#include "child/base/hooks.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>

NOT_REWOUND struct block *block;
NOT_REWOUND struct mailbox *mailbox;
bool has_parent, explaining, records_stacks;
long template_to_be;
struct range exempt_ranges[48];
u32 exempt_count;
void (*reserve_watcher)(uptr begin, uptr size);

u8 *copy_text(u8 *to, uptr capacity, const char *text) {
  uptr i = 0;
  for (; text && text[i] && i + 1 < capacity; i++)
    to[i] = text[i];
  to[i] = 0;
  return to + i;
}

u8 *copy_number(u8 *to, uptr number) {
  if (number >= 10)
    to = copy_number(to, number / 10);
  return copy_text(to, 2, (char[]){(char)('0' + number % 10), 0});
}

uptr text_size(const char *text) {
  uptr size = 0;
  while (text[size])
    size++;
  return size;
}

bool same_text(const char *a, const char *b) {
  while (*a && *a == *b)
    a++, b++;
  return *a == *b;
}

bool starts_with(const char *text, const char *start) {
  while (*start && *text == *start)
    text++, start++;
  return !*start;
}

const char *text_after(const char *text, const char *label) {
  while (*text && !starts_with(text, label))
    text++;
  return *text ? text + text_size(label) : text;
}

uptr list_length(char *const list[]) {
  uptr count = 0;
  while (list && list[count])
    count++;
  return count;
}

const char *parse_wide_hex(const char *at, u64 *value) {
  for (*value = 0; (*at >= '0' && *at <= '9') || (*at >= 'a' && *at <= 'f'); at++)
    *value = *value * 16 + (*at <= '9' ? *at - '0' : *at - 'a' + 10);
  return at + 1;
}

const char *parse_hex(const char *at, uptr *value) {
  u64 wide;
  at = parse_wide_hex(at, &wide);
  *value = (uptr)wide;
  return at;
}

const char *parse_number(const char *at, int *number) {
  for (*number = 0; *at >= '0' && *at <= '9'; at++)
    *number = (int)(*number * 10u + *at - '0');
  return *at ? at + 1 : at;
}

long read_text(const char *path, char *text, uptr capacity) {
  long fd = SYS(open, path, O_RDONLY | O_CLOEXEC), size = 0;
  for (long got; (got = SYS(read, fd, text + size, capacity - 1 - size)) > 0;)
    size += got;
  SYS(close, fd);
  text[size] = 0;
  return size;
}

long read_of_task(long task, const char *name, char *text, uptr capacity) {
  u8 path[80], *end = copy_number(copy_text(path, 8, "/proc/"), task);
  copy_text(copy_number(copy_text(end, 8, "/task/"), task), 16, name);
  return read_text((char *)path, text, capacity);
}

void each_line_of(const char *path, void (*visit)(const char *line, void *state), void *state) {
  char text[2048] = {0}, line[160];
  uptr length = 0;
  long fd = SYS(open, path, O_RDONLY | O_CLOEXEC);
  for (long size; (size = SYS(read, fd, text, sizeof text)) > 0;) {
    for (const char *at = text; at < text + size; at++) {
      if (*at == '\n') {
        line[length] = 0;
        visit(line, state);
        length = 0;
      } else if (length + 1 < sizeof line) {
        line[length++] = *at;
      }
    }
  }
  SYS(close, fd);
}

void print_text(const char *text) { SYS(write, 2, text, text_size(text)); }

long read_through_signals(int fd, void *to, uptr size) {
  long got;
  do
    got = SYS(read, fd, to, size);
  while (got == -EINTR);
  return got;
}

static struct range to_close;

static void close_if_asked(int fd) {
  if (holds(to_close, fd))
    HOST_SYS(close, fd);
}

void close_descriptors(u32 first, u32 last) {
  if (HOST_SYS(close_range, first, last, 0) < 0) { // an older container's filter refuses that call
    to_close = (struct range){first, smaller(last, INT32_MAX) + 1};
    each_number_in("/proc/self/fd", close_if_asked);
  }
}

void each_number_in(const char *folder, void (*visit)(int number)) {
  u64 buffer[256] = {0};
  long fd = SYS(open, folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC), size;
  if (fd < 0)
    fail("cannot read /proc: mount it, and raise ulimit -n");
  bool of_descriptors = same_text(folder, "/proc/self/fd");
  while ((size = SYS(getdents64, fd, buffer, sizeof buffer)) > 0) {
    for (u8 *at = (u8 *)buffer; at < (u8 *)buffer + size; at += ((struct folder_entry *)at)->size) {
      const char *name = ((struct folder_entry *)at)->name;
      int number;
      parse_number(name, &number);
      if (*name >= '0' && *name <= '9' && !(of_descriptors && number == fd))
        visit(number);
    }
  }
  SYS(close, fd);
}

void note_cause(u32 cause) {
  if (block->run.cause != CAUSE_FINDING)
    block->run.cause = cause;
}

void end_run(u32 cause) {
  note_cause(cause);
  for (;;)
    SYS(exit_group, EXIT_FAILURE_STATUS);
}

void fail(const char *message) {
  if (block && has_parent) {
    copy_text(block->reports.message, sizeof block->reports.message, message);
    end_run(CAUSE_FAILURE);
  }
  print_text(IS_ALONE ? "sanshift: this program " : "sanshift: this variant ");
  print_text(message);
  print_text("\n");
  for (;;)
    SYS(exit_group, EXIT_FAILURE_STATUS);
}

void *reserve(uptr address, uptr size, int protection) {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED_NOREPLACE : 0);
  // QEMU spends memory on each page that it knows. It learns of these when they are made accessible.
  bool is_hidden = size >= HIDDEN_FROM_EMULATOR && !host.address_base;
  // NOLINTNEXTLINE(bugprone-branch-clone): the two differ only under QEMU
  long got = is_hidden ? HOST_SYS(mmap, address, size, protection, flags, -1, 0)
                       : SYS(mmap, address, size, protection, flags, -1, 0);
  if (call_failed(got) || (address && (uptr)got != address))
    fail("cannot reserve its address space: lift ulimit -v (afl-fuzz -m none), keep vm.overcommit_memory below 2, "
         "and keep the program's static data under 1 GiB");
  // A huge page would be cleared or copied whole for one touched byte.
  HOST_SYS(madvise, (u8 *)got, size, MADV_NOHUGEPAGE);
  HOST_SYS(madvise, (u8 *)got, size, MADV_DONTDUMP);
  if (reserve_watcher)
    reserve_watcher(got, size);
  return (void *)got;
}

bool write_code(void *to, const void *from, uptr size) {
  uptr first = round_down((uptr)to, PAGE), length = (uptr)to + size - first;
  if (SYS(mprotect, first, length, PROT_READ | PROT_WRITE | PROT_EXEC) < 0)
    return false;
  copy_bytes(to, from, size);
  SYS(mprotect, first, length, PROT_READ | PROT_EXEC);
  return true;
}

void exempt_from_rewind(uptr begin, uptr end) {
  if (exempt_count == COUNT_OF(exempt_ranges))
    fail("has too many exempt ranges: please report this");
  exempt_ranges[exempt_count++] = (struct range){begin, end};
}

void *reserve_not_rewound(uptr size) {
  void *memory = reserve(0, round_up(size, PAGE), PROT_READ | PROT_WRITE);
  exempt_from_rewind((uptr)memory, (uptr)memory + round_up(size, PAGE));
  return memory;
}

void arena_start(struct arena *arena, uptr capacity) {
  arena->begin = arena->next = (uptr)reserve(0, capacity, PROT_READ | PROT_WRITE);
  arena->end = arena->begin + capacity;
}

void install_handler(int signal, void *handler, uptr flags, struct kernel_action *old) {
  enum { HAS_RESTORER = 0x04000000 };
  struct kernel_action action = {(uptr)handler, flags | SA_SIGINFO | HAS_RESTORER, (uptr)signal_return, 0};
  SYS(rt_sigaction, signal, &action, old, 8);
}

void die_of(int signal) {
  HOST_SYS(rt_sigaction, signal, &(u64[4]){0}, 0, 8);
  HOST_SYS(rt_sigprocmask, SIG_UNBLOCK, &(u64){signal_bit(signal)}, 0, 8);
  HOST_SYS(tgkill, SYS(getpid, 0), SYS(gettid, 0), signal);
}

static void make_private_block(void) {
  block = reserve(0, sizeof *block, PROT_READ | PROT_WRITE);
  struct options *options = &block->options;
  options->max_allocation = (u64)LARGEST_REQUEST_MIB << 20;
  options->coverage_id = options->input_id = -1;
#define SET_DEFAULT(name, value) options->asan.name = value;
  EACH_ADDRESS_OPTION(SET_DEFAULT)
  block->mailboxes[0].heap_gib = 16;
#ifdef ALONE
  read_own_options();
#else
  options->asan.abort_on_error = 1;
#endif
}

long block_offset(bool may_serve) { return 2 * (1 + (mailbox - block->mailboxes)) + may_serve; }

void block_attach(void) {
  if (block)
    return;
  long offset = 0;
  u32 head[2] = {0};
  if (IS_ALONE || SYS(pread64, FD_BLOCK, head, sizeof head, OFFSET_ARGUMENTS(0)) != sizeof head || head[0] != MAGIC) {
    make_private_block();
  } else {
    if (head[1] != REVISION)
      fail("belongs to another release: build the bundle again");
    long shared = SYS(mmap, 0, sizeof *block, PROT_READ | PROT_WRITE, MAP_SHARED, FD_BLOCK, 0);
    if (call_failed(shared))
      fail("cannot map the control block: lift ulimit -v (afl-fuzz -m none)");
    offset = SYS(lseek, FD_BLOCK, 0, SEEK_CUR);
    SYS(close, FD_BLOCK);
    block = (struct block *)shared;
    has_parent = true;
  }
  mailbox = &block->mailboxes[offset > 0 ? (offset / 2 - 1) % MAX_MAILBOXES : block->starting];
  template_to_be = offset == 0 || offset % 2 ? SYS(getpid, 0) : 0;
  explaining = mailbox->explain;
  records_stacks = explaining || block->leak_rules.count;
}
