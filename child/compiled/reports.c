// What a program may do about its reports, and learn of an address, without the parent.
#include "child/compiled/compiled.h"

EXPORT void __sanitizer_set_death_callback(void (*callback)(void)) { death_callback = callback; }
EXPORT void __asan_set_death_callback(void (*callback)(void)) { death_callback = callback; }
EXPORT void __asan_set_error_report_callback(void (*callback)(const char *)) { report_callback = callback; }
EXPORT void __sanitizer_set_report_fd(void *fd) { report_to_descriptor((int)(uptr)fd); }
EXPORT void __sanitizer_set_report_path(const char *prefix) { report_to_path(prefix); }
EXPORT int __sanitizer_acquire_crash_state(void) { return !__atomic_exchange_n(&ending, true, __ATOMIC_RELAXED); }

EXPORT int __asan_report_present(void) { return last_finding.sp != 0; }
EXPORT uptr __asan_get_report_pc(void) { return last_finding.pc; }
EXPORT uptr __asan_get_report_bp(void) { return last_finding.bp; }
EXPORT uptr __asan_get_report_sp(void) { return last_finding.sp; }
EXPORT uptr __asan_get_report_address(void) { return last_finding.address; }
EXPORT int __asan_get_report_access_type(void) { return last_finding.access == ACCESS_WRITE; }
EXPORT uptr __asan_get_report_access_size(void) { return last_finding.bug == BUG_ACCESS ? last_finding.size : 0; }

// The report has the caller's own stack, whichever registers it passes.
EXPORT void __asan_report_error(uptr pc, uptr bp, uptr sp, uptr address, int is_write, uptr size) {
  (void)pc, (void)bp, (void)sp;
  report((struct bug_info){BUG_ACCESS, is_write ? ACCESS_WRITE : ACCESS_READ, address, size, .recoverable = true});
}

EXPORT void __asan_get_shadow_mapping(uptr *scale, uptr *offset) {
  if (scale)
    *scale = __builtin_ctz(GRANULE);
  if (offset)
    *offset = SHADOW_OFFSET;
}

// Narrows a frame down to the first variable that does not end before the address. ASan describes a frame by a count,
// and then each variable's offset, size, length of name, and name with an optional :line.
static void narrow_to_variable(uptr address, struct nearest_object *o) {
  int count = 0, offset, size, length;
  const char *at = parse_number((char *)o->name, &count), *end = at + text_size(at);
  uptr frame = o->begin;
  o->begin = o->name[0] = 0;
  for (; count > 0 && at < end; count--, at += length + 1) {
    at = parse_number(parse_number(parse_number(at, &offset), &size), &length);
    if (address <= frame + offset + size) {
      o->begin = frame + offset;
      o->size = size;
      int kept = 0;
      while (kept < length && at[kept] && at[kept] != ':')
        kept++;
      copy_text(o->name, kept + 1, at);
      return;
    }
  }
}

EXPORT const char *__asan_locate_address(uptr address, u8 *name, uptr room, uptr *begin, uptr *size) {
  static const char places[][16] = {
      [PLACE_UNKNOWN] = "heap-invalid", [PLACE_HEAP] = "heap", [PLACE_STACK] = "stack", [PLACE_GLOBAL] = "global"};
  struct nearest_object o = {0};
  describe_object(address, &o);
  if (o.place == PLACE_STACK)
    narrow_to_variable(address, &o);
  if (name && room)
    copy_text(name, room, (char *)o.name);
  if (begin)
    *begin = o.begin;
  if (size)
    *size = o.size;
  if (o.place || !store_owns((struct range){address, address + 1}))
    return places[o.place];
  uptr described = (address - SHADOW_OFFSET) * GRANULE;
  if (store_owns((struct range){described, described + 1}))
    return "shadow gap";
  return described < HIGH_MEMORY ? "low shadow" : "high shadow";
}

// The constructor of each file that clang has instrumented by itself calls this. Such code reads the shadow.
EXPORT void __asan_version_mismatch_check_v8(void) {
#ifndef INLINE_SHADOW
  fail("has no shadow, which a library needs that clang has built with -fsanitize=address: build that with "
       "sanshift-cc, or set SANSHIFT_STORE=minshadow");
#endif
}
