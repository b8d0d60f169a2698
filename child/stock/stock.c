// The fork server's hooks, for a stock sanitizer's runtime.
#include "child/stock/stock.h"
#include "child/base/keys.h"
#include "child/identity/hooks.h"
#include "child/replace/replace.h"
#include "child/stock/hooks.h"

// MSan cannot go on after a report, so one that is known has to end the run as if it were clean.
static bool is_ending_of_known;

static void on_death(void) {
  if (!is_ending_of_known)
    block->run.cause = CAUSE_FINDING;
}

static void keep_text(const char *text) {
  u32 size = smaller(block->reports.text_size, sizeof block->reports.text);
  while (*text && size < sizeof block->reports.text)
    block->reports.text[size++] = *text++;
  block->reports.text_size = size;
}

// Every sanitizer passes what it prints through this hook.
EXPORT void __sanitizer_on_print(const char *text) {
  // A program may be refused memory so often that the warnings would leave no room for a report.
  if (!block || *text_after(text, "WARNING: AddressSanitizer failed to allocate"))
    return;
  static bool has_recovered;
  if (has_recovered)
    block->reports.text_size = 0;
  keep_text(text);
  bool is_undefined = starts_with(text, "SUMMARY: UndefinedBehaviorSanitizer"),
       is_uninitialised = starts_with(text, "SUMMARY: MemorySanitizer: use-of-uninitialized-value"),
       is_shallow = mailbox->passes_reports && (is_undefined || is_uninitialised),
       is_known = is_shallow && block->options.serve && shallow_is_known(key_of_line(text + text_size("SUMMARY: ")));
  has_recovered = is_undefined && (is_known || mailbox->recovers_undefined);
  is_ending_of_known |= is_uninitialised && is_known;
  // The program may have taken over the death callback.
  if (starts_with(text, "SUMMARY: ") && !has_recovered)
    on_death();
  if (is_shallow && !is_known && block->options.serve)
    SYS(exit_group, 1);
}

void runtime_start_with_libc(void) {
  __sanitizer_set_death_callback(on_death);
  originals_start();
}
int runtime_call_main(main_function *main, int argc, char **argv, char **envp) { return main(argc, argv, envp); }
bool stock_has_snapshot;
void runtime_snapshot(void) { stock_has_snapshot = true; }
void runtime_begin_input(void) {}
void runtime_end_round(uptr pushed, bool last) { (void)pushed, (void)last; }
void runtime_leave_main(uptr frame) { (void)frame; }

// ASan's own refusal of RTLD_DEEPBIND would pass for a finding. If an oracle refuses, the parent saves the input as one
// that killed the oracle.
void runtime_allow_deep_binding(void) {
#ifdef INLINE_SHADOW
  fail("cannot load a library with RTLD_DEEPBIND: choose another store");
#endif
}

REPLACE(int, pthread_create, (void *thread, const void *attributes, void *function, void *argument)) {
  block_attach();
  serve(); // a fork would lose the thread
  return REAL(pthread_create)(thread, attributes, function, argument);
}
