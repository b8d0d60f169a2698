// Saving and restoring memory: its content, and its mappings. rewind.c says when each step comes.
#pragma once

#include "child/rewind/calls.h"

// pages.c
bool pages_snapshot(void);
bool pages_adopt(void);
// Replaces the first snapshot, in the child itself.
bool pages_snapshot_again(void);
// Learns which pages have been written so far. False if they are too many.
bool pages_note_written(void);
// Takes the child's count of page faults. False when a fresh child would be cheaper.
bool pages_restore(long faults);
// The first page of the range that has ever been used, or its end.
uptr first_touched(struct range r);
// Whether a page of the range may fault, whatever its protection.
bool may_hold_guard(struct range r);

// journal.c: mappings, protections and the break.
void journal_snapshot(void);
long journal_call(const struct call *c);
void journal_note_mapping(struct range r);
void journal_make_real(void);
void journal_undo(void);

// spare_stacks.c: the stacks of threads, which stay mapped for the next input.
void spares_snapshot(void);
uptr spares_count(void);
// Takes a call about memory, and the pages that it names.
long spares_call(const struct call *c, struct range r);
// Turns those that overlap the range into ordinary mappings, or unmaps them if this input has not used them.
void spares_give_up(struct range r);
void spares_undo(long faults);
