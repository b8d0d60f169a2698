// A panic of Rust's is a finding once it ends the process: by an abort, or by the exit status of a main function that
// has panicked. Its stack may be gone by then, so each panic is noted as it begins. A checked program notes none,
// and ends as Rust has it.
//
// Once a panic unwinds it may be caught, so a later abort is a bug of its own, unless it is Rust's.
//
// Rust promises no layout for a panic's data. So the message is taken from what the standard library prints:
//
//     thread 'main' (1234) panicked at src/lib.rs:3:5:
//     the message
#include "child/compiled/compiled.h"
#include "child/libc/libc.h"

#include <stdlib.h>
#include <unwind.h>

#define PANIC_STATUS 101

static struct {
  struct panic panic;
  bool is_noted, is_printed, may_be_caught;
  u64 input;
} latest;

// What this thread has printed of its panic. A long text comes in pieces.
static THREAD_LOCAL struct {
  enum { NO_PANIC, IN_LOCATION, IN_MESSAGE } part;
  uptr size;
  u8 message[sizeof latest.panic.message];
} printing;

static const struct panic *panic_of_input(void) {
  return latest.is_noted && latest.input == this_input() ? &latest.panic : 0;
}

// `sanshift debug` stops here.
__attribute__((noinline)) void __sanshift_note_panic(const u8 *message, uptr size) {
  set_bytes(&latest, 0, sizeof latest);
  copy_bytes(latest.panic.message, message, size);
  trace_unwind(&latest.panic.trace, 0, 0);
  latest.is_printed = message;
  latest.input = this_input();
  latest.is_noted = true;
}

static void report_panic(void) {
  if (panic_of_input() && !in_forked_child)
    report((struct bug_info){BUG_PANIC, .panic = &latest.panic});
}

void panic_report_at_abort(void) {
  if (!latest.may_be_caught)
    report_panic();
}

// The pass calls this before `std::process::abort`, with which a harness answers the panic that it has caught.
EXPORT void __sanshift_rust_aborts(void) { latest.may_be_caught = false; }

static void end_message(void) {
  printing.part = NO_PANIC;
  printing.message[printing.size] = 0;
  const struct panic *earlier = panic_of_input();
  // The first could not unwind. Rust would now take long to print a backtrace, and then abort.
  if (earlier && starts_with((const char *)printing.message, "panic in a "))
    report_panic();
  // An earlier panic of this thread has been caught. That of another may well be the cause of this one.
  if (!earlier || earlier->trace.thread == thread_number)
    __sanshift_note_panic(printing.message, printing.size);
}

static bool has_at(const u8 *text, uptr size, const char *part) {
  return size >= text_size(part) && starts_with((const char *)text, part);
}

void panic_read_stderr(const u8 *text, uptr size) {
  for (uptr at = 0; at < size && !IS_ALONE; at++) {
    if (printing.part == NO_PANIC) {
      if (has_at(text + at, size - at, ") panicked at ") || has_at(text + at, size - at, "' panicked at "))
        printing.part = IN_LOCATION, printing.size = 0;
      else if (has_at(text + at, size - at, "thread caused non-unwinding panic")) // printed in spite of any hook
        __sanshift_rust_aborts();
    } else if (printing.part == IN_LOCATION) {
      printing.part = text[at] == '\n' ? IN_MESSAGE : IN_LOCATION;
    } else if (text[at] == '\n' || printing.size == sizeof printing.message - 1) {
      end_message();
    } else {
      printing.message[printing.size++] = text[at];
    }
  }
}

#ifndef ALONE
static void report_panic_at_exit(int status, void *unused) {
  (void)unused;
  if (status == PANIC_STATUS)
    report_panic();
}

static bool is_of_rust(u64 class) {
  enum : u64 { BIG_ENDIAN_NAME = 0x4d4f5a0052555354 }; // "MOZ\0RUST", which releases differ in how they store
  return class == BIG_ENDIAN_NAME || class == __builtin_bswap64(BIG_ENDIAN_NAME);
}

REPLACE(_Unwind_Reason_Code, _Unwind_RaiseException, (struct _Unwind_Exception * exception)) {
  static bool watches_exit;
  if (is_of_rust(exception->exception_class)) {
    // The program's own hook may have printed nothing.
    if (!panic_of_input() || !latest.is_printed)
      __sanshift_note_panic(0, 0);
    latest.may_be_caught = true;
    watches_exit = watches_exit || on_exit(report_panic_at_exit, 0) == 0;
  }
  _Unwind_Reason_Code failure = REAL(_Unwind_RaiseException)(exception);
  latest.may_be_caught &= !is_of_rust(exception->exception_class); // nothing would have caught it
  return failure;
}
#endif
