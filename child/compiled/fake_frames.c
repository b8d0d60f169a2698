// Fake frames. A function that takes its variables' addresses keeps them here, and poisons
// them as it returns. Each thread has a ring for each size, which is as large as ASan's, so a
// frame stays poisoned as long. An input begins at the start of each ring, and pays for what it uses.
#include "child/compiled/compiled.h"

#define FRAME_CLASSES 11
#define LEAST_FRAME_LOG 6
#define RING MIB(1)
#define MOST_FRAMES (RING >> LEAST_FRAME_LOG)
#define FRAME_ALIGNMENT KIB(64)

// The pass fills the first three words. A frame's last word points at its flag, which its function clears.
struct frame_head {
  uptr magic, description, pc;
  uptr sp; // of that function, which is dead once the stack has shrunk past it
};

struct fake_stack {
  u8 rings[FRAME_CLASSES][RING];
  struct ring {
    u32 next, reached;
    // While this flag stays set, a recursion that has filled the ring is only getting deeper.
    const u8 *newest_when_full;
  } state[FRAME_CLASSES];
  struct fake_stack *other;   // all are in one list, and are never unmapped
  struct fake_stack *earlier; // this thread's, from before the snapshot
  bool taken;
  u8 flags[2 * MOST_FRAMES];
};

EXPORT int __asan_option_detect_stack_use_after_return;

static struct fake_stack *fake_stacks;
// How many frames of the smallest size a ring uses. With 0, none are given out.
static uptr ring_frames;
static NOT_REWOUND THREAD_LOCAL struct fake_stack *own_fakes;
static THREAD_LOCAL bool thread_has_ended;
// Why a frame cannot simply be taken: some may be stale, or the program has suppressed them, perhaps several times
// over.
static THREAD_LOCAL u32 obstacles;
enum { MAY_BE_STALE = 1, SUPPRESSED_ONCE = 2 };

INLINE uptr frame_size(uptr class) { return 1ul << (class + LEAST_FRAME_LOG); }
INLINE u8 *flags_of(struct fake_stack *s, uptr class) { return s->flags + 2 * (MOST_FRAMES - (MOST_FRAMES >> class)); }
INLINE struct frame_head *frame_at(struct fake_stack *s, uptr class, uptr index) {
  return (struct frame_head *)(s->rings[class] + index * frame_size(class));
}

void fake_frames_start(void) {
  __asan_option_detect_stack_use_after_return = block->options.asan.detect_stack_use_after_return != 0;
  // Code may ask for frames whatever the option says. A rewind is ready for them only if it is on.
  if (__asan_option_detect_stack_use_after_return || !block->options.serve)
    ring_frames = 1ul << (smaller(larger(block->options.asan.max_uar_stack_size_log, 16), 20) - LEAST_FRAME_LOG);
}

COLD static struct fake_stack *take_fake_stack(void) {
  struct fake_stack *s = __atomic_load_n(&fake_stacks, __ATOMIC_ACQUIRE);
  for (; s; s = s->other)
    if (!__atomic_exchange_n(&s->taken, true, __ATOMIC_ACQUIRE))
      return s;
  s = (void *)round_up((uptr)reserve(0, sizeof *s + FRAME_ALIGNMENT, PROT_READ | PROT_WRITE), FRAME_ALIGNMENT);
  s->taken = true;
  while (!__atomic_compare_exchange_n(&fake_stacks, &s->other, s, false, __ATOMIC_RELEASE, __ATOMIC_RELAXED)) {
  }
  return s;
}

// Visits the index of each live frame.
#define EACH_LIVE(s, class, index)                                                                                     \
  for (uptr class = 0; class < FRAME_CLASSES; class ++)                                                                \
    for (uptr index = 0;                                                                                               \
         (index = next_flag(flags_of(s, class), index, (s)->state[class].reached, true)) < (s)->state[class].reached;  \
         index++)

// The first flag from `at` that is as wanted, or else one at or past the end.
INLINE uptr next_flag(const u8 *flags, uptr at, uptr end, bool set) {
  // Each longjmp and each exception searches all rings, in which few frames are live.
  for (; set && at + 64 <= end; at += 64) {
    const bytes16 *four = (const bytes16 *)(flags + at);
    if (nonzero_bytes(four[0] | four[1] | four[2] | four[3]))
      break;
  }
  for (; at < end; at += 16) {
    u32 found = nonzero_bytes(*(const bytes16 *)(flags + at)) ^ (set ? 0 : 0xffff);
    if (found)
      return at + __builtin_ctz(found);
  }
  return end;
}

void fake_frames_abandon(struct range dead) {
  for (struct fake_stack *s = own_fakes; s; s = s->earlier) {
    EACH_LIVE(s, class, index) {
      struct frame_head *frame = frame_at(s, class, index);
      if (holds(dead, frame->sp)) {
        store_paint((uptr)frame, (uptr)frame + frame_size(class), KIND_AFTER_RETURN);
        flags_of(s, class)[index] = 0;
      }
    }
  }
}

void fake_frames_mark_stale(void) { obstacles |= MAY_BE_STALE; }

// Fibres may share a stack by copying it, so only a thread's own stack tells which frames are dead.
COLD static void abandon_deeper_than(uptr sp) {
  struct range stack = stack_around(sp);
  obstacles &= ~MAY_BE_STALE;
  if (stack.end && (stack.end == window_stack.end || stack.end == thread_stack.end))
    fake_frames_abandon((struct range){stack.begin, sp + 1});
}

// The index of a free frame, or one past the ring's end.
COLD static uptr search_ring(struct fake_stack *s, uptr class, uptr sp) {
  struct ring *r = &s->state[class];
  uptr count = ring_frames >> class;
  const u8 *flags = flags_of(s, class);
  if (r->newest_when_full && *r->newest_when_full)
    return count;
  uptr index = next_flag(flags, r->next, count, false);
  if (index >= count)
    index = next_flag(flags, 0, count, false);
  if (index >= count && !r->newest_when_full) {
    abandon_deeper_than(sp);
    index = next_flag(flags, 0, count, false);
  }
  r->newest_when_full = &flags[(r->next - 1) & (count - 1)];
  return index;
}

// With 0, the function uses its real stack.
INLINE uptr take_frame(uptr class, uptr size, uptr sp) {
  if (UNLIKELY(!own_fakes)) {
    if (thread_has_ended || !ring_frames)
      return 0;
    own_fakes = take_fake_stack();
  }
  if (UNLIKELY(obstacles)) {
    if (obstacles >= SUPPRESSED_ONCE)
      return 0;
    abandon_deeper_than(sp);
  }
  struct fake_stack *s = own_fakes;
  struct ring *r = &s->state[class];
  uptr count = ring_frames >> class, index = r->next;
  if (UNLIKELY(flags_of(s, class)[index]) && (index = search_ring(s, class, sp)) >= count)
    return 0;
  u8 *flag = &flags_of(s, class)[index];
  *flag = 1;
  // A signal's handler that has run before this has given its frames back.
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  r->next = (index + 1) & (count - 1);
  r->newest_when_full = 0;
  r->reached = larger(r->reached, index + 1);
  struct frame_head *frame = frame_at(s, class, index);
  frame->sp = sp;
  ((u8 **)frame_at(s, class, index + 1))[-1] = flag;
  store_paint((uptr)frame, (uptr)frame + size, KIND_ADDRESSABLE);
  return (uptr)frame;
}

// The pass does this inline for the small classes.
static void give_frame_back(uptr class, uptr frame) {
  store_paint(frame, frame + frame_size(class), KIND_AFTER_RETURN);
  *((u8 **)(frame + frame_size(class)))[-1] = 0;
}

#define FRAME_CLASS(class)                                                                                             \
  EXPORT uptr __asan_stack_malloc_##class(uptr size) { return take_frame(class, size, CALLER_STACK()); }               \
  EXPORT uptr __asan_stack_malloc_always_##class(uptr size) __attribute__((alias("__asan_stack_malloc_" #class)));     \
  EXPORT void __asan_stack_free_##class(uptr frame) { give_frame_back(class, frame); }
EACH_FRAME_CLASS(FRAME_CLASS)

EXPORT uptr __sanshift_for_frame(uptr class, uptr size, uptr sp) { return take_frame(class, size, sp); }
EXPORT void __sanshift_for_return(uptr class, uptr frame) { give_frame_back(class, frame); }
EXPORT int __sanshift_for_fake_frames(void) { return __asan_option_detect_stack_use_after_return; }

EXPORT void __asan_suppress_fake_stack(void) { obstacles += SUPPRESSED_ONCE; }
EXPORT void __asan_unsuppress_fake_stack(void) { obstacles -= obstacles >= SUPPRESSED_ONCE ? SUPPRESSED_ONCE : 0; }

// A fibre that began on this thread may still have frames here, which the next owner passes over.
void fake_frames_leave_thread(void) {
  struct fake_stack *s = own_fakes;
  thread_has_ended = true;
  own_fakes = 0;
  if (s)
    __atomic_store_n(&s->taken, false, __ATOMIC_RELEASE);
}

// The frames of the snapshot are restored like any memory. An input's are in a stack of their own, which only needs
// zeroing.
void fake_frames_snapshot(void) {
  if (!__asan_option_detect_stack_use_after_return)
    return;
  struct fake_stack *s = take_fake_stack();
  s->earlier = own_fakes;
  own_fakes = s;
  exempt_from_rewind((uptr)s, round_up((uptr)(s + 1), PAGE));
}

void fake_frames_undo(void) {
  for (uptr class = 0; own_fakes && class < FRAME_CLASSES; class ++) {
    struct ring *r = &own_fakes->state[class];
    if (!r->reached)
      continue;
    fast_set(own_fakes->rings[class], 0, r->reached * frame_size(class));
    fast_set(flags_of(own_fakes, class), 0, r->reached);
    *r = (struct ring){0};
  }
}

struct range fake_frame_around(uptr address) {
  for (struct fake_stack *s = fake_stacks; s; s = s->other) {
    if (address - (uptr)s < sizeof s->rings) {
      uptr size = frame_size((address - (uptr)s) / RING);
      return (struct range){round_down(address, size), round_down(address, size) + size};
    }
  }
  return (struct range){0};
}

void fake_frames_each_live(void (*visit)(struct range)) {
  for (struct fake_stack *s = fake_stacks; s; s = s->other)
    EACH_LIVE(s, class, index) {
      visit((struct range){(uptr)(frame_at(s, class, index) + 1), (uptr)frame_at(s, class, index + 1)});
    }
}

// Garbage collectors that scan stacks follow pointers into fake frames by these two.
EXPORT void *__asan_get_current_fake_stack(void) {
  if (!own_fakes && !thread_has_ended && __asan_option_detect_stack_use_after_return)
    own_fakes = take_fake_stack();
  return own_fakes;
}

EXPORT uptr __asan_addr_is_in_fake_stack(const void *stack, uptr address, uptr *begin, uptr *end) {
  struct range frame = fake_frame_around(address);
  const u8 *flag = stack && frame.end ? ((u8 **)frame.end)[-1] : 0;
  if (!flag || !*flag)
    return 0;
  if (begin)
    *begin = frame.begin + sizeof(struct frame_head);
  if (end)
    *end = frame.end;
  return ((struct frame_head *)frame.begin)->sp;
}
