// What only a compiler can give a program: redzones around frames and globals.
#include "child/heap/hooks.h"
#include "child/libc/hooks.h"

#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wunused-parameter"
void __sanshift_clear_below(uptr sp) {}
void globals_start(void) {}
void globals_snapshot(void) {}
void globals_stop_checking_order(void) {}
bool globals_describe(uptr address, struct nearest_object *out) { return false; }
void globals_describe_record(uptr record, struct nearest_object *out) {}
void panic_read_stderr(const u8 *text, uptr size) {}
void panic_report_at_abort(void) {}
void bounds_start(bool checks) {}
void strays_note_chunks(struct range all, uptr size) {}
void fake_frames_start(void) {}
void fake_frames_snapshot(void) {}
void fake_frames_undo(void) {}
void fake_frames_leave_thread(void) {}
struct range fake_frame_around(uptr address) { return (struct range){0}; }
void fake_frames_each_live(void (*visit)(struct range)) {}
#pragma clang diagnostic pop
