// Gives UBSan its options, and turns what it prints into a report or a finding.
#include "child/base/keys.h"
#include "child/heap/heap.h"
#include "child/undefined/hooks.h"
#include "child/undefined/undefined.h"

#include <signal.h>

#define SUMMARY_ROOM KIB(1)

extern char **environ;
__attribute__((weak, visibility("default"))) const char *__ubsan_default_options(void);

// The built-in ones and the user's, for the writer of reports.
static u8 undefined_options[sizeof block->reports.findings[0].object.name];

// A report without a stack is whole as UBSan prints it. Starting the reporter would take longer than many a test.
static bool may_print_itself;

// UBSan's own lock guards it. It stays until the next report begins.
static struct {
  u8 text[sizeof block->questions.text];
  uptr size;
  uptr stack_at, caller; // where in the text the stack goes, or 0; and its first frame
  bool is_whole;
} printed;

static void parse_number_option(void *parser, const char *name, u32 value) {
  u8 option[48];
  copy_number(copy_text(option, 24, name), value);
  OF_UBSAN(parse)(parser, (char *)option, 0);
}

// The built-in options have been read. The order of the rest is that of clang's build with ASan.
EXPORT void FOR_UBSAN(read_options)(void *parser, const char *variable) {
  runtime_start();
  const char *given = "";
  for (char **entry = environ; entry && *entry && !*given; entry++)
    if (starts_with(*entry, "UBSAN_OPTIONS="))
      given = *entry + sizeof "UBSAN_OPTIONS";
  if (block->options.asan.exitcode != 1)
    parse_number_option(parser, "exitcode=", block->options.asan.exitcode & 0xff);
  if (block->options.asan.abort_on_error)
    parse_number_option(parser, "abort_on_error=", 1);
  OF_UBSAN(parse)(parser, block->options.serve ? UNDEFINED_DEFAULTS : "", 0);
  OF_UBSAN(parse)(parser, given, variable);
  OF_UBSAN(parse)(parser, block->options.serve ? UNDEFINED_OVERRIDES : "", 0);
  // Only we know whether a report is new, and so is to halt.
  OF_UBSAN(parse)(parser, block->options.passes_undefined ? "halt_on_error=0:" UNDEFINED_OVERRIDES : "", 0);
  OF_UBSAN(parse)(parser, "symbolize=1:color=never:log_path=stderr:coverage=0", 0);

  u8 *end = undefined_options + sizeof undefined_options;
  u8 *at = copy_text(undefined_options, sizeof undefined_options / 2, __ubsan_default_options());
  at = copy_text(at, end - at, ":");
  copy_text(at, end - at, given);
#ifdef ALONE
  may_print_itself = adopt_log_path((char *)undefined_options);
#endif
}

static bool has_printed_report(void) { return *text_after((char *)printed.text, ": runtime error: "); }

EXPORT void FOR_UBSAN(write)(const char *text) {
  if (printed.is_whole)
    printed.size = printed.stack_at = printed.is_whole = 0;
  // The names of types can be of any length, and the summary names the bug.
  uptr limit = sizeof printed.text - (starts_with(text, "SUMMARY: ") ? 1 : SUMMARY_ROOM);
  if (printed.size >= limit)
    return;
  u8 *end = copy_text(printed.text + printed.size, limit - printed.size, text);
  if (end == printed.text + limit - 1)
    end = copy_text(end, 2, "\n");
  printed.size = end - printed.text;
  // What is no report, such as the list of options, has no end to wait for.
  if (!has_printed_report() && !block->options.serve) {
    print_text(text);
    printed.size = 0;
  }
}

EXPORT void FOR_UBSAN(unwind)(void *trace, u32 depth, uptr pc) { (void)trace, (void)depth, printed.caller = pc - 1; }
EXPORT void FOR_UBSAN(print_stack)(void) { printed.stack_at = printed.size; }

static void drop_frames_of_ubsan(struct trace *t) {
  u32 first = 0;
  while (first < t->depth && t->pcs[first] != printed.caller)
    first++;
  t->pcs[0] = printed.caller;
  for (u32 i = first; i < t->depth; i++)
    t->pcs[i - first] = t->pcs[i];
  t->depth = larger(t->depth - first, 1);
}

// While inputs are served, this only records it.
static void hand_over_report(void) {
  bool is_taken = false, is_plain = may_print_itself && !printed.stack_at && !listens_to_summary();
  if (!is_plain && (can_ask() || block->options.serve)) {
    struct finding *f = open_question(ASK_UNDEFINED);
    f->is_shallow = block->options.passes_undefined;
    copy_text(block->questions.text, sizeof block->questions.text, (char *)printed.text);
    copy_text(f->object.name, sizeof f->object.name, (char *)undefined_options);
    if ((f->size = printed.stack_at)) {
      trace_unwind(&f->trace, 0, 0);
      drop_frames_of_ubsan(&f->trace);
    }
    ask_parent();
    is_taken = block->options.serve || !block->questions.text[0];
    close_question();
  }
  if (!is_taken)
    print_report((char *)printed.text);
}

EXPORT void FOR_UBSAN(unlock)(void) {
  bool is_known =
      block->options.passes_undefined && shallow_is_known(key_of_line(text_after((char *)printed.text, "SUMMARY: ")));
  finish_check(is_known);
  if (!is_known && block->options.serve && block->options.passes_undefined) {
    note_cause(CAUSE_FINDING);
    hand_over_report();
    die_of_finding(1);
  }
  if (!is_known && !block->options.serve)
    hand_over_report();
  printed.is_whole = true;
  OF_UBSAN(unlock)();
}

// halt_on_error comes here before the report has ended, and a check that cannot recover after.
static void note_halt(void) {
  if (!has_printed_report()) {
    if (!block->options.serve)
      return;
    u8 message[sizeof block->reports.message];
    u8 *at = copy_text(message, sizeof message, "cannot start UBSan: check UBSAN_OPTIONS: ");
    copy_text(at, message + sizeof message - at, (char *)printed.text);
    fail((char *)message);
  }
  if (crash_watcher && printed.is_whole)
    crash_watcher(&(struct bug_info){BUG_QUESTION});
  if (finding_watcher && !explaining)
    finding_watcher(BUG_QUESTION);
  note_cause(CAUSE_FINDING);
  ending = true;
  if (block->options.serve || !printed.is_whole)
    hand_over_report();
}

EXPORT void FOR_UBSAN(exit)(int code) {
  note_halt();
  die_of_finding(code);
}

EXPORT void FOR_UBSAN(abort)(void) {
  note_halt();
  if (block->options.serve)
    die_of_finding(1);
  if (death_callback)
    death_callback();
  die_of(SIGABRT);
}

// Otherwise each input that meets a silenced check would start UBSan again.
__attribute__((constructor(101))) static void undefined_start(void) {
  if (OF_UBSAN(start))
    OF_UBSAN(start)();
}
