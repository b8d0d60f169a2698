// Which blocks have been translated. A child announces each in shared memory, and its template translates it too, so
// that the next child inherits it.
#include "emulator/plugin/plugin.h"

#include <time.h>

#define SLOTS (1ul << 22)
// The input's clock restarts at each translation of a block, up to so many. Planting a trap makes QEMU translate its
// whole page again, but anything more frequent is the program's own doing.
#define FORGIVEN_TRANSLATIONS 32

// By a block's hash, in this process and the one that it was forked from. So a count of 0 is certain.
static u8 *translations;

static struct announced {
  u32 count;
  struct told {
    uptr code;
    u64 id;
  } blocks[1 << 18];
  u8 is_told[SLOTS];
} *announced;
static u32 taken_count;
static uptr pretranslating;

void translations_start(void) {
  translations = reserve(0, SLOTS, PROT_READ | PROT_WRITE);
  long shared =
      SYS(mmap, 0, sizeof *announced, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (call_failed(shared))
    fail("cannot reserve its address space: lift ulimit -v (afl-fuzz -m none)");
  announced = (struct announced *)shared;
}

static void tell(struct told t, uptr slot) {
  if (!block->options.serve || __atomic_exchange_n(&announced->is_told[slot], true, __ATOMIC_RELAXED))
    return;
  u32 place = __atomic_fetch_add(&announced->count, 1, __ATOMIC_RELAXED);
  if (place < COUNT_OF(announced->blocks))
    announced->blocks[place] = t;
}

void note_translation(uptr pc, bool is_thumb, struct place place) {
  if (pc == pretranslating) {
    pretranslating = 0;
    signal_guest(FAULT_SIGNAL);
  }
  uptr slot = scatter(place.id) % SLOTS;
  // Code that a program makes is part of its input's work.
  if (place.is_generated || translations[slot] == FORGIVEN_TRANSLATIONS)
    return;
  if (!translations[slot]++)
    tell((struct told){pc | is_thumb, place.id}, slot);
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  block->run.translated_at = now.tv_sec * 1000000000ul + now.tv_nsec;
}

bool has_untranslated(void) { return taken_count < smaller(announced->count, COUNT_OF(announced->blocks)); }

uptr next_to_pretranslate(void) {
  // The load bias of a library that only a child has loaded. Its blocks are skipped.
  u64 absent = 0;
  while (has_untranslated()) {
    struct told t = announced->blocks[taken_count++];
    pretranslating = LINK_REGISTER == NO_REGISTER ? t.code : t.code & ~1ul;
    if (!t.id || translations[scatter(t.id) % SLOTS] || t.id - pretranslating == absent)
      continue;
    struct place place = place_of(pretranslating);
    if (!place.is_generated && place.id == t.id)
      return t.code;
    absent = t.id - pretranslating;
  }
  return pretranslating = 0;
}
