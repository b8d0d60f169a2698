// Poison that the program asks for itself.
#include "child/heap/heap.h"
#include "child/program/hooks.h"

// How many bytes at the start of the granule around an address may be touched.
static uptr addressable_prefix(uptr address) {
  u8 byte = store_shadow_byte(round_down(address, GRANULE));
  return !byte ? GRANULE : byte < GRANULE ? byte : 0;
}

// A granule can only be addressable at its start, so at the edges this may
// poison less than was asked for, as ASan does.
static void poison_manually(uptr begin, uptr end, u8 kind) {
  if (begin >= end)
    return;
  COUNT(inserts);
  heap.disturbed = true;
  if (end % GRANULE)
    end = addressable_prefix(end) <= end % GRANULE ? round_up(end, GRANULE) : round_down(end, GRANULE);
  if (begin % GRANULE && addressable_prefix(begin) <= begin % GRANULE)
    begin = round_up(begin, GRANULE);
  if (begin < end)
    store_paint_manual(begin, end, kind);
}

static void unpoison_manually(uptr begin, uptr size) {
  if (!size)
    return;
  COUNT(deletes);
  uptr end = begin + size;
  if (end % GRANULE && addressable_prefix(end) >= end % GRANULE)
    end = round_down(end, GRANULE);
  store_paint_manual(round_down(begin, GRANULE), end, KIND_ADDRESSABLE);
}

EXPORT void __asan_poison_memory_region(uptr begin, uptr size) {
  if (block->options.asan.allow_user_poisoning)
    poison_manually(begin, begin + size, KIND_USER_POISONED);
}

EXPORT void __asan_unpoison_memory_region(uptr begin, uptr size) {
  if (block->options.asan.allow_user_poisoning)
    unpoison_manually(begin, size);
}

// The compiler calls these: for -fsanitize-address-field-padding, and around the scope of a variable.
EXPORT void __asan_poison_intra_object_redzone(uptr begin, uptr size) {
  poison_manually(begin, begin + size, KIND_INTRA_OBJECT);
}
EXPORT void __asan_unpoison_intra_object_redzone(uptr begin, uptr size) { unpoison_manually(begin, size); }
EXPORT void __asan_poison_stack_memory(uptr begin, uptr size) {
  poison_manually(begin, begin + size, KIND_AFTER_SCOPE);
}
EXPORT void __asan_unpoison_stack_memory(uptr begin, uptr size) { unpoison_manually(begin, size); }

EXPORT uptr __asan_region_is_poisoned(uptr begin, uptr size) {
  bool can_tell = !store_traits.in_band || readable(round_down(begin, GRANULE));
  return size && can_tell ? store_first_bad(begin, begin + size) : 0;
}
EXPORT int __asan_address_is_poisoned(uptr address) { return __asan_region_is_poisoned(address, 1) != 0; }

// The element count in front of an array made by new[]. Uninstrumented code may
// read it, so an in-band store must leave it be.
EXPORT void __asan_poison_cxx_array_cookie(uptr cookie) {
  if (!store_traits.in_band && block->options.asan.poison_array_cookie)
    store_paint(cookie, cookie + GRANULE, KIND_ARRAY_COOKIE);
}

// A second delete[] must reach the allocator, and not run destructors first.
EXPORT uptr __asan_load_cxx_array_cookie(const uptr *cookie) {
  u8 kind = store_shadow_byte((uptr)cookie);
  return kind == KIND_FREED || kind == KIND_UNKNOWN ? 0 : *cookie;
}

// A granule that a container's storage shares with what follows stays addressable.
static uptr annotated_end(uptr storage_end) {
  bool shared = storage_end % GRANULE && addressable_prefix(storage_end) > storage_end % GRANULE;
  return shared ? round_down(storage_end, GRANULE) : round_up(storage_end, GRANULE);
}

static void paint_container(uptr begin, uptr end, u8 kind) {
  if (begin < end)
    store_paint_manual(begin, end, kind);
  if (begin < end && kind != KIND_ADDRESSABLE && !holds((struct range){heap.floor, heap.huge_top}, begin))
    heap.disturbed = true;
}

// A container poisons its storage but for the part that holds elements. Only
// the granules between the old and the new bounds are painted.
EXPORT void __sanitizer_annotate_double_ended_contiguous_container(uptr storage, uptr storage_end, uptr old_begin,
                                                                   uptr old_end, uptr begin, uptr end) {
  if (!block->options.asan.detect_container_overflow)
    return;
  if (storage > old_begin || old_begin > old_end || old_end > storage_end || storage > begin || begin > end ||
      end > storage_end)
    report((struct bug_info){BUG_CONTAINER, .address = storage});
  // What precedes the storage in its first granule keeps its state, as far as it can.
  uptr floor = addressable_prefix(storage) ? storage : round_down(storage, GRANULE), limit = annotated_end(storage_end);
  struct range old = {round_down(old_begin, GRANULE), smaller(old_end, limit)},
               new = {round_down(begin, GRANULE), smaller(end, limit)};
  if (old_begin == old_end)
    old = (struct range){new.begin, new.begin};
  if (begin == end)
    new.begin = new.end = round_up(old.end, GRANULE);

  if (old.begin < new.begin)
    paint_container(larger(old.begin, floor), smaller(new.begin, round_up(old.end, GRANULE)), KIND_CONTAINER);
  else
    paint_container(new.begin, smaller(old.begin, new.end), KIND_ADDRESSABLE);
  if (new.end < old.end)
    paint_container(larger(new.end, old.begin), round_up(old.end, GRANULE), KIND_CONTAINER);
  else if (new.end > old.end)
    paint_container(larger(round_down(old.end, GRANULE), new.begin), new.end, KIND_ADDRESSABLE);
}

EXPORT void __sanitizer_annotate_contiguous_container(uptr begin, uptr end, uptr old_middle, uptr middle) {
  __sanitizer_annotate_double_ended_contiguous_container(begin, end, begin, old_middle, begin, middle);
}

EXPORT uptr __sanitizer_double_ended_contiguous_container_find_bad_address(uptr storage, uptr begin, uptr end,
                                                                           uptr storage_end) {
  for (uptr at = storage;
       block->options.asan.detect_container_overflow && at < annotated_end(storage_end) && at < storage_end; at++)
    if (__asan_address_is_poisoned(at) == (begin < end && at >= round_down(begin, GRANULE) && at < end))
      return at;
  return 0;
}

EXPORT uptr __sanitizer_contiguous_container_find_bad_address(uptr begin, uptr middle, uptr end) {
  return __sanitizer_double_ended_contiguous_container_find_bad_address(begin, begin, middle, end);
}

EXPORT int __sanitizer_verify_double_ended_contiguous_container(uptr storage, uptr begin, uptr end, uptr storage_end) {
  return !__sanitizer_double_ended_contiguous_container_find_bad_address(storage, begin, end, storage_end);
}

EXPORT int __sanitizer_verify_contiguous_container(uptr begin, uptr middle, uptr end) {
  return __sanitizer_verify_double_ended_contiguous_container(begin, begin, middle, end);
}

// Each granule stays addressable up to its last byte that has to be. As in memmove, the order suits an overlap.
EXPORT void __sanitizer_copy_contiguous_container_annotations(uptr from, uptr from_end, uptr to, uptr to_end) {
  if (!block->options.asan.detect_container_overflow || from == to || from == from_end)
    return;
  if (from > from_end || to_end - to != from_end - from)
    report((struct bug_info){BUG_CONTAINER, .address = from});
  uptr first = round_down(to, GRANULE), size = round_up(to_end, GRANULE) - first;
  for (uptr done = 0; done < size; done += GRANULE) {
    uptr granule = to < from ? first + done : first + size - GRANULE - done, end = granule + GRANULE;
    for (; end > granule; end--) {
      uptr source = holds((struct range){to, to_end}, end - 1) ? end - 1 - to + from : end - 1;
      if (source % GRANULE < addressable_prefix(source))
        break;
    }
    if (end - granule > addressable_prefix(granule))
      paint_container(granule, end, KIND_ADDRESSABLE);
    else if (end - granule < addressable_prefix(granule))
      paint_container(end, granule + GRANULE, KIND_CONTAINER);
  }
}

#define UNALIGNED(bits)                                                                                                \
  EXPORT u##bits __sanitizer_unaligned_load##bits(const void *from) {                                                  \
    u##bits value = 0;                                                                                                 \
    check_touched(0, from, sizeof value, ACCESS_READ);                                                                 \
    __builtin_memcpy(&value, from, sizeof value);                                                                      \
    return value;                                                                                                      \
  }                                                                                                                    \
  EXPORT void __sanitizer_unaligned_store##bits(void *to, u##bits value) {                                             \
    check_touched(0, to, sizeof value, ACCESS_WRITE);                                                                  \
    __builtin_memcpy(to, &value, sizeof value);                                                                        \
  }
UNALIGNED(16)
UNALIGNED(32)
UNALIGNED(64)
