// Records a finding in the control block. The parent explains it.
#include "child/heap/heap.h"

#include <link.h>
#include <linux/futex.h>
#include <signal.h>
#include <time.h>

#define FRAME_MAGIC 0x41b58ab3
#define RETURNED_MAGIC 0x45e0360e
#define SHADOW_ROW 16ul

void (*death_callback)(void);
void (*finding_watcher)(u32 bug);
__attribute__((weak, visibility("default"))) void __asan_on_error(void);

bool ending;
int report_fd = 2;
u32 report_lock;
static THREAD_LOCAL struct finding *being_recorded;
static u32 own_ticket;

// The allocation nearest to an address, which may lie in an unused chunk.
static bool heap_describe(uptr address, struct nearest_object *out) {
  struct allocation nearest = {0}, a;
  uptr distance = ~0ul;
  for (uptr step = 0; step <= KIB(64) && step < distance; step += 16) {
    for (int side = 0; side < 2; side++) {
      if (!heap_find(side ? address + step : address - step, &a))
        continue;
      uptr end = a.begin + a.size;
      uptr d = address < a.begin ? a.begin - address : address < end ? 0 : address - end + 1;
      // As in ASan, a live object is a likelier target than a freed one.
      bool likelier = nearest.begin && d && distance && a.freed != nearest.freed;
      if (likelier ? !a.freed : d < distance) {
        nearest = a;
        distance = d;
      }
    }
  }
  if (!nearest.begin)
    return false;
  out->place = PLACE_HEAP;
  out->origin = nearest.origin;
  out->freed = nearest.freed;
  out->alignment = nearest.alignment;
  out->begin = nearest.begin;
  out->size = nearest.size;
  trace_load(nearest.allocated_at, &out->allocated);
  trace_load(nearest.freed_at, &out->released);
  return true;
}

// ASan's frames begin with a left redzone that holds their description.
static void frame_describe(uptr begin, struct nearest_object *out) {
  const uptr *frame = (const uptr *)begin;
  if (frame[0] == FRAME_MAGIC || frame[0] == RETURNED_MAGIC) {
    out->begin = begin;
    out->frame_pc = frame[2];
    copy_text(out->name, sizeof out->name, (const char *)frame[1]);
  }
}

static void stack_describe(uptr address, struct nearest_object *out) {
  struct range stack = stack_around(address), fake = fake_frame_around(address);
  if (!stack.end && !fake.end)
    return;
  out->place = PLACE_STACK;
  if (!stack.end)
    frame_describe(fake.begin, out);
  if (!stack.end || store_traits.in_band)
    return;
  uptr at = round_down(address, GRANULE);
  while (at > stack.begin && address - at < MIB(8) && store_shadow_byte(at) != KIND_STACK_LEFT)
    at -= GRANULE;
  while (at > stack.begin && store_shadow_byte(at - GRANULE) == KIND_STACK_LEFT)
    at -= GRANULE;
  if (store_shadow_byte(at) == KIND_STACK_LEFT)
    frame_describe(at, out);
}

static u8 heap_kind(const struct nearest_object *o, uptr address) {
  return o->freed && address - o->begin < round_up(o->size, GRANULE) ? KIND_FREED : KIND_HEAP_REDZONE;
}

static void describe_address(struct finding *f) {
  struct nearest_object *o = &f->object;
  bool in_heap = holds((struct range){heap.begin, heap.end}, f->address);
  if (f->bug == BUG_SIGNAL) {
    // Freed huge chunks and the gaps between them are not poisoned but unmapped.
    struct allocation a;
    bool in_huge = huge_find(f->address, &a) && (a.freed || f->address - a.begin >= a.size);
    // A token contains no zero byte, so a string search that overflows runs on to the end of the committed heap.
    bool past_tokens = store_traits.in_band && round_down(f->address, PAGE) == heap.committed;
    if (f->signal != SIGSEGV || !(in_huge || past_tokens))
      return;
    heap_describe(f->address, o);
    f->bug = BUG_ACCESS;
    f->kind = heap_kind(o, f->address);
    return;
  }
  // A fibre's stack may itself be on the heap, or a global.
  bool on_own_stack = holds(stack_around(STACK_POINTER()), f->address);
  in_heap &= !on_own_stack;
  if (on_own_stack || (!(in_heap && heap_describe(f->address, o)) && !globals_describe(f->address, o)))
    stack_describe(f->address, o);
  if (f->bug != BUG_ACCESS)
    return;

  uptr granule = round_down(f->address, GRANULE);
  bool huge_and_freed = in_heap && f->address >= heap.huge_floor && o->freed;
  f->kind = huge_and_freed ? KIND_UNKNOWN : store_shadow_byte(granule);
  if (f->kind < GRANULE)
    f->kind = store_shadow_byte(granule + GRANULE);
  if (f->kind == KIND_UNKNOWN)
    f->kind = in_heap ? heap_kind(o, f->address) : o->place == PLACE_GLOBAL ? KIND_GLOBAL_REDZONE : KIND_STACK_MID;
  uptr first = round_down(granule, SHADOW_ROW * GRANULE) - 5 * SHADOW_ROW * GRANULE;
  for (uptr i = 0; !store_traits.in_band && i < sizeof f->shadow; i++)
    f->shadow[i] = store_shadow_byte(first + i * GRANULE);
}

static int add_module(struct dl_phdr_info *info, size_t size, void *argument) {
  (void)size;
  struct loaded_module *m = argument, *end = m + MAX_MODULES;
  while (m < end && m->end)
    m++;
  if (m == end)
    return 1;
  m->bias = info->dlpi_addr;
  m->begin = ~0ul;
  for (const ElfW(Phdr) *p = info->dlpi_phdr; p < info->dlpi_phdr + info->dlpi_phnum; p++) {
    if (p->p_type == PT_LOAD) {
      m->begin = smaller(m->begin, m->bias + p->p_vaddr);
      m->end = larger(m->end, m->bias + p->p_vaddr + p->p_memsz);
    }
  }
  copy_text(m->path, sizeof m->path, info->dlpi_name);
  return 0;
}

// With halt_on_error=0, each faulting instruction is reported once.
static bool reported_before(uptr pc) {
  static uptr places[256];
  for (uptr *place = places; place < places + COUNT_OF(places); place++) {
    if (*place == pc)
      return true;
    if (!*place) {
      *place = pc;
      break;
    }
  }
  return false;
}

static void print_short_report(void) {
  print_text("ERROR: AddressSanitizer: memory error, in a process with no parent to explain it\n");
}

// A process that the program has forked may outlive the parent.
static void await_printing(u32 ticket) {
  for (u32 printed; (int)(ticket - (printed = __atomic_load_n(&block->reports.taken, __ATOMIC_ACQUIRE))) > 0;) {
    if (SYS(kill, block->options.parent, 0) == -ESRCH) {
      print_short_report();
      return;
    }
    SYS(futex, &block->reports.taken, FUTEX_WAIT, printed, (&(struct timespec){0, 10000000}));
  }
}

_Noreturn static void die(u32 exit_code) {
  if (block->options.asan.abort_on_error && !block->options.serve)
    die_of(SIGABRT);
  for (;;)
    SYS(exit_group, exit_code);
}

// Takes the next place in the ring.
static struct finding *open_finding(u32 bug) {
  own_ticket = __atomic_fetch_add(&block->reports.recorded, 1, __ATOMIC_ACQ_REL);
  if (!block->options.serve)
    await_printing(own_ticket + 1 - MAX_FINDINGS);
  struct finding *f = being_recorded = &block->reports.findings[own_ticket % MAX_FINDINGS];
  set_bytes(f, 0, sizeof *f);
  f->bug = bug;
  f->pid = (int)SYS(getpid, 0);
  return f;
}

static void close_finding(void) {
  __atomic_store_n(&being_recorded->complete, true, __ATOMIC_RELEASE);
  if (block->options.serve)
    return;
#ifdef ALONE
  explain_alone(being_recorded, &block->reports.leak_lists[own_ticket % MAX_FINDINGS]);
  block->reports.taken = block->reports.recorded;
#endif
  // By hand, the report must precede whatever the program prints next.
  __atomic_add_fetch(&block->reports.bell, 1, __ATOMIC_RELEASE);
  SYS(futex, &block->reports.bell, FUTEX_WAKE, 1);
  await_printing(own_ticket + 1);
}

void die_of_finding(u32 exit_code) {
  if (death_callback)
    death_callback();
  die(exit_code);
}

static void carry_on_or_die(bool carry_on, u32 exit_code) {
  if (!carry_on)
    die_of_finding(exit_code);
  being_recorded = 0;
  unlock(&report_lock);
}

void report(struct bug_info s) {
  if (being_recorded) { // recording has itself gone wrong: keep what there is
    being_recorded->complete = true;
    die(block->options.asan.exitcode);
  }
  runtime_start();
  lock(&report_lock);
  bool carry_on = s.recoverable && !block->options.asan.halt_on_error && !block->options.serve;
  bool no_memory = s.bug == BUG_OUT_OF_MEMORY || s.bug == BUG_TOO_BIG || s.bug == BUG_SIZE_OVERFLOW;
  if (finding_watcher && !no_memory && !explaining)
    finding_watcher(s.bug);
  note_cause(no_memory ? CAUSE_OUT_OF_MEMORY : CAUSE_FINDING);
  if (!has_parent && !IS_ALONE) {
    print_short_report();
    die(block->options.asan.exitcode);
  }
  // A run that does not explain has no stacks of allocations. It records the rest, since no other run may see this bug.
  struct trace trace = {0};
  if (carry_on) {
    trace_unwind(&trace, s.pc, s.sp);
    if (reported_before(trace.pcs[0])) {
      unlock(&report_lock);
      return;
    }
  }
  ending |= !carry_on;
  struct finding *f = open_finding(s.bug);
  f->access = s.access;
  f->signal = s.signal;
  f->address = s.address;
  f->size = s.size;
  f->other = s.other;
  f->other2 = s.other2;
  f->pc = s.pc;
  f->bp = s.sp ? s.bp : *(uptr *)STACK_POINTER();
  f->sp = s.sp ? s.sp : STACK_POINTER();
  // A shadow call stack changes with our own calls of libc. A real one may be smashed, and so comes last.
  if (host.records_call_stack)
    trace_unwind(&f->trace, s.pc, s.sp);
  copy_text(f->function, sizeof f->function, s.function);
  dl_iterate_phdr(add_module, f->modules);
  if (s.address && s.bug != BUG_STACK_OVERFLOW)
    describe_address(f);
  if (!host.records_call_stack)
    trace_unwind(&f->trace, s.pc, s.sp);
  if (__asan_on_error)
    __asan_on_error();
  close_finding();
  carry_on_or_die(carry_on, block->options.asan.exitcode);
}

bool report_leaks(const struct leak_list *list, bool recoverable) {
  lock(&report_lock);
  // A process that the program has forked may have found worse.
  if (block->options.serve && block->run.cause != CAUSE_FINDING) {
    block->run.leaked = true;
    note_cause(CAUSE_FINDING);
  }
  if (!explaining)
    die(block->options.asan.exitcode);
  u32 rules = block->leak_rules.count;
  struct finding *f = open_finding(BUG_LEAK);
  dl_iterate_phdr(add_module, f->modules);
  copy_bytes(&block->reports.leak_lists[own_ticket % MAX_FINDINGS], list, (uptr)&list->leaks[list->count] - (uptr)list);
  close_finding();
  bool stands = block->options.serve || rules == block->leak_rules.count;
  if (stands)
    note_cause(CAUSE_FINDING);
  u32 code = block->options.leaks.exit_code;
  carry_on_or_die(!block->options.serve && (!stands || recoverable || !code), code);
  return stands;
}

// A death callback may ask questions while its finding is still open.
static THREAD_LOCAL struct finding *asked_during;

struct finding *open_question(u32 question) {
  if (!(asked_during = being_recorded))
    lock(&report_lock);
  struct finding *f = open_finding(BUG_QUESTION);
  block->questions.question = question;
  dl_iterate_phdr(add_module, f->modules);
  return f;
}

void ask_parent(void) { close_finding(); }

void close_question(void) {
  if (!(being_recorded = asked_during))
    unlock(&report_lock);
}
