// Records a finding in the control block. The parent explains it.
#include "child/base/keys.h"
#include "child/heap/heap.h"

#include <link.h>
#include <linux/futex.h>
#include <signal.h>
#include <time.h>

void (*death_callback)(void), (*save_coverage)(void);
void (*finding_watcher)(u32 bug);
void (*crash_watcher)(const struct bug_info *s);
__attribute__((weak, visibility("default"))) void __asan_on_error(void);

bool ending;
struct bug_info last_finding;
u32 report_lock;
static THREAD_LOCAL struct finding *being_recorded;
// Set while this thread holds report_lock for a finding, and so while the program's hooks run.
static THREAD_LOCAL bool is_reporting;
static u32 own_ticket;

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
  u32 listeners = being_recorded->listeners = can_ask() ? listeners_prepare(being_recorded->bug) : 0;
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
  listeners_tell(listeners);
}

void die_of_finding(u32 exit_code) {
  if (death_callback)
    death_callback();
  if (save_coverage)
    save_coverage();
  die(exit_code);
}

static void carry_on_or_die(bool carry_on, u32 exit_code) {
  if (!carry_on)
    die_of_finding(exit_code);
  being_recorded = 0;
  is_reporting = false;
  unlock(&report_lock);
}

static void fill_finding(struct finding *f, const struct bug_info *s) {
  f->access = s->access;
  f->signal = s->signal;
  f->address = s->address;
  f->size = s->size;
  f->other = s->other;
  f->other2 = s->other2;
  f->pc = s->pc;
  if (s->array) {
    copy_bytes(&f->overrun.site, s->array, offsetof(struct array_site, name));
    copy_text(f->overrun.site.name, sizeof f->overrun.site.name, (const char *)s->array->name);
    f->overrun.offset = (int64_t)s->array_offset;
    f->overrun.size = s->array_size;
  }
  // A shadow call stack changes with our own calls of libc. A real one may be smashed, and so comes last.
  if (host.records_call_stack)
    trace_unwind(&f->trace, s->pc, s->sp);
  copy_text(f->function, sizeof f->function, s->function);
  copy_text(f->trace.function, sizeof f->trace.function, s->function);
  if (!f->modules[0].end)
    dl_iterate_phdr(add_module, f->modules);
  describe_finding(f);
}

static void remember_finding(struct bug_info s) {
  if (!s.sp) {
    trace_walk(&s.pc, 1);
    s.sp = STACK_POINTER();
    s.bp = *(uptr *)s.sp;
  }
  last_finding = s;
}

// Recording has itself gone wrong, as on a smashed stack, or a hook or a signal's handler has a bug. What there is
// counts.
_Noreturn static void die_of_nested_bug(void) {
  if (being_recorded && !being_recorded->complete)
    close_finding();
  else if (!block->options.serve)
    print_text("AddressSanitizer: nested bug in the same thread, aborting.\n");
  die(block->options.asan.exitcode);
}

// A helper may read past the arrays of several callers, so those count too.
static u64 key_of_overrun(void) {
  uptr pcs[4];
  return key_of_code(key_extend(0, BUG_ACCESS), pcs, trace_walk(pcs, COUNT_OF(pcs)));
}

void report(struct bug_info s) {
  if (being_recorded || is_reporting)
    die_of_nested_bug();
  runtime_start();
  u64 key = 0;
  if (finding_is_suppressed(&s, &key))
    return;
  bool is_shallow = block->options.passes_shallow && s.array && s.access == ACCESS_READ;
  if (is_shallow && shallow_is_known(key_of_overrun()))
    return;
  bool carry_on = (is_shallow || (s.recoverable && !block->options.asan.halt_on_error)) && !block->options.serve;
  bool no_memory = s.bug == BUG_OUT_OF_MEMORY || s.bug == BUG_TOO_BIG || s.bug == BUG_SIZE_OVERFLOW;
  if (crash_watcher && !carry_on && !no_memory)
    crash_watcher(&s);
  lock(&report_lock);
  if (finding_watcher && !no_memory && !is_shallow && !explaining)
    finding_watcher(s.bug);
  if (!is_shallow || !carry_on)
    note_cause(no_memory ? CAUSE_OUT_OF_MEMORY : CAUSE_FINDING);
  if (!has_parent && !IS_ALONE) {
    print_short_report();
    die(block->options.asan.exitcode);
  }
  // A run that does not explain has no stacks of allocations. It records the rest, since no other run may see this bug.
  struct trace trace = {0};
  if (carry_on && !is_shallow && s.bug == BUG_ACCESS && block->options.asan.suppress_equal_pcs) {
    trace_unwind(&trace, s.pc, s.sp);
    if (reported_before(trace.pcs[0])) {
      unlock(&report_lock);
      return;
    }
  }
  ending |= !carry_on;
  is_reporting = true;
  remember_finding(s);
  // The hook may ask questions, which would have to wait for an open finding. Where it cannot, the finding is kept even
  // if the hook ends the process.
  if (__asan_on_error && can_ask())
    __asan_on_error();
  struct finding *f = open_finding(s.bug);
  f->key = key;
  f->is_shallow = is_shallow;
  f->bp = last_finding.bp;
  f->sp = last_finding.sp;
  fill_finding(f, &s);
  if (s.panic) {
    copy_bytes(f->message, s.panic->message, sizeof f->message);
    copy_bytes(&f->trace, &s.panic->trace, sizeof f->trace);
  } else if (!host.records_call_stack) {
    trace_unwind(&f->trace, s.pc, s.sp);
  }
  if (__asan_on_error && !can_ask())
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
  if (!(asked_during = being_recorded) && !is_reporting)
    lock(&report_lock);
  struct finding *f = open_finding(BUG_QUESTION);
  block->questions.question = question;
  dl_iterate_phdr(add_module, f->modules);
  return f;
}

struct finding *open_question_about(u32 question, const struct bug_info *s) {
  struct finding *f = open_question(question);
  f->bug = s->bug;
  fill_finding(f, s);
  f->subject = f->bug;
  f->bug = BUG_QUESTION;
  return f;
}

void ask_parent(void) { close_finding(); }

void close_question(void) {
  if (!(being_recorded = asked_during) && !is_reporting)
    unlock(&report_lock);
}
