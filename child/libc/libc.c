// Replacements for libc's common functions. What each one touches of its caller's memory stands in libc.def.
#include "child/identity/identity.h"
#include "child/libc/checks.h"

#include <limits.h>
#include <poll.h>
#include <regex.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/times.h>
#include <sys/uio.h>
#include <sys/utsname.h>
#include <time.h>

static size_t slow_length(const char *text, size_t limit) {
  size_t length = 0;
  while (length < limit && text[length])
    length++;
  return length;
}

// The slow one serves until libc can be asked for its own.
static size_t (*fast_length)(const char *, size_t) = slow_length;

bool strict_strings;

void libc_start(void) {
  strict_strings = block->options.asan.strict_string_checks;
  // An emulator checks libc, which would then be caught writing our redzones.
  if (!host.checks_libc) {
    fast_set = find_in_libc("memset");
    fast_copy = find_in_libc("memmove");
  }
  fast_length = find_in_libc("strnlen");
  originals_start();
}

uptr text_length(const void *text, uptr unit, uptr limit) {
  if (unit == 1)
    return fast_length(text, smaller(limit, NO_LIMIT));
  uptr length = 0;
  while (length < limit && ((const wchar_t *)text)[length])
    length++;
  return length;
}

struct output watch_output(const void *pointer, uptr limit) {
  uptr begin = (uptr)pointer, bad = 0;
  // The limit may be far more than the buffer, so look no further than memory goes.
  for (uptr at = begin, end = begin + smaller(limit, MIB(1)); store_traits.in_band && at < end && !bad;) {
    uptr page_end = smaller(round_down(at, PAGE) + PAGE, end);
    bool mapped = holds((struct range){heap.begin, heap.committed}, at) || holds(window_stack, at);
    if (!mapped && !readable(round_down(at, GRANULE)))
      break;
    bad = store_first_bad(at, page_end);
    at = page_end;
  }
  return (struct output){begin, bad};
}

void check_output(const char *function, struct output output, uptr written) {
  if (output.first_bad && output.first_bad - output.begin < written) {
    store_paint(output.first_bad, round_down(output.first_bad, GRANULE) + GRANULE, KIND_UNKNOWN);
    report_access(function, output.first_bad, written, ACCESS_WRITE);
  } else {
    check_range(function, (const void *)output.begin, written, ACCESS_WRITE);
  }
}

void expect_output(struct outputs *outputs, const void *pointer, uptr size) {
  if (!pointer)
    return;
  outputs->each[outputs->count].output = watch_output(pointer, size);
  outputs->each[outputs->count++].size = size;
}

void check_outputs(const char *function, const struct outputs *outputs) {
  for (uptr i = 0; i < outputs->count; i++)
    check_output(function, outputs->each[i].output, outputs->each[i].size);
}

// How many characters a comparison of two strings looks at.
INLINE uptr compared(const void *a, const void *b, uptr unit, uptr limit, bool fold_case) {
  for (uptr i = 0; i < limit; i++) {
    u32 x = unit == 1 ? ((const u8 *)a)[i] : ((const u32 *)a)[i],
        y = unit == 1 ? ((const u8 *)b)[i] : ((const u32 *)b)[i];
    if (!x || (x != y && !(fold_case && (x ^ y) == 32 && (x | 32) - 'a' < 26)))
      return i + 1;
  }
  return limit;
}

// With strict_memcmp=0, the bytes after the first difference do not count.
static void check_comparison(const char *function, const u8 *a, const u8 *b, uptr size) {
  uptr same = 0;
  if (runtime_started && !block->options.asan.strict_memcmp) {
    while (same < size && a[same] == b[same])
      same++;
    size = smaller(same + 1, size);
  }
  check_touched(function, a, size, ACCESS_READ);
  check_touched(function, b, size, ACCESS_READ);
}

static void check_copy(const char *function, void *to, const void *from, uptr unit, uptr limit) {
  uptr read = text_bytes(from, unit, smaller(limit, NO_LIMIT));
  check_overlap(function, to, read, from, read);
  check_range(function, from, read, ACCESS_READ);
  // With a limit, the rest is padded with zeros.
  check_range(function, to, limit == NO_LIMIT ? read : limit * unit, ACCESS_WRITE);
}

static void check_append(const char *function, void *to, const void *from, uptr unit, uptr limit) {
  uptr had = text_length(to, unit, NO_LIMIT) * unit, added = text_length(from, unit, limit) * unit;
  uptr read = text_bytes(from, unit, limit);
  check_range(function, from, read, ACCESS_READ);
  check_range(function, to, had + unit, ACCESS_TEXT);
  check_range(function, (char *)to + had, added + unit, ACCESS_WRITE);
  if (added)
    check_overlap(function, to, had + added + unit, from, read);
}

// A conversion that finds no number has still skipped blanks and a sign.
static void check_number(const char *function, const void *text, const void *end, uptr unit) {
  const char *at = end;
  if (end == text) {
    while (*at == ' ' || (*at >= '\t' && *at <= '\r'))
      at += unit;
    at += *at == '+' || *at == '-' ? unit : 0;
  }
  check_range(function, text, at - (const char *)text + unit, ACCESS_READ);
}

static bool is_among(char c, const char *set) {
  while (*set && *set != c)
    set++;
  return *set;
}

// strtok and its like overwrite a delimiter. After an overflow that may be a byte of a token, so an in-band store has
// to check before the call.
static void check_field(const char *function, const char *text, const char *set, bool skips_delimiters) {
  if (UNLIKELY(strict_strings) && text)
    check_range(function, text, text_bytes(text, 1, NO_LIMIT), ACCESS_READ);
  if (!store_traits.in_band || !text)
    return;
  const char *at = text;
  while (skips_delimiters && is_among(*at, set))
    at++;
  while (*at && !is_among(*at, set))
    at++;
  check_range(function, text, at - text + 1, ACCESS_READ);
}

static const sigset_t *reportable(const sigset_t *mask, sigset_t *copy) {
  if (!host.fault_signal || !mask)
    return mask;
  *copy = *mask;
  sigdelset(copy, host.fault_signal);
  return copy;
}

// Up to and including what was found, or else all of it.
#define SEARCHES(begin, found_size, all) READS(begin, result ? (uptr)result - (uptr)(begin) + (found_size) : (all))
#define SEARCHES_TEXT(text, found_size)                                                                                \
  READS_IF_STRICT(text, NO_LIMIT), SEARCHES(text, found_size, text_bytes(text, sizeof *(text), NO_LIMIT))
#define COMPARES(a, b, limit, fold_case)                                                                               \
  READS_IF_STRICT(a, limit);                                                                                           \
  READS_IF_STRICT(b, limit);                                                                                           \
  uptr bytes = compared(a, b, sizeof *(a), limit, fold_case) * sizeof *(a);                                            \
  check_touched(self, a, bytes, ACCESS_READ);                                                                          \
  check_touched(self, b, bytes, ACCESS_READ)
#define MOVES(to, from, size) READS(from, size), WRITES(to, size)
#define COPIES(to, from, size)                                                                                         \
  ((to) != (from) ? check_overlap(self, to, size, from, size) : (void)0), MOVES(to, from, size)
#define COPIES_TEXT(to, from, limit) check_copy(self, to, from, sizeof *(to), limit)
#define APPENDS(to, from, limit) check_append(self, to, from, sizeof *(to), limit)
#define CUTS(text, set, skips_delimiters) READS_TEXT(set), check_field(self, text, set, skips_delimiters)
#ifdef LIBFUZZER
#define GUIDES(name, ...)                                                                                              \
  (records_strings ? (string_credit--, __sanitizer_weak_hook_##name(__builtin_return_address(0), __VA_ARGS__, result)) \
                   : (void)0)
#elif defined(GUIDED) || defined(ALONE)
#define GUIDES(name, ...) __sanitizer_weak_hook_##name(__builtin_return_address(0), __VA_ARGS__, result)
#else
#define GUIDES(...) (void)0
#endif
#define GUIDES_str GUIDES
#define GUIDES_wcs(...) (void)0
// Working out how far strcmp reads gives its result too, so libc is called only for wide strings.
#define ORDERS(name, parameters, arguments, limit, after)                                                              \
  REPLACE(int, name, parameters) {                                                                                     \
    const char *self = #name;                                                                                          \
    COMPARES(a, b, limit, false);                                                                                      \
    int result = sizeof *a > 1 ? REAL(name) arguments : bytes ? (u8)a[bytes - 1] - (u8)b[bytes - 1] : 0;               \
    UNPACK after;                                                                                                      \
    return result;                                                                                                     \
  }

// A function and its _FORTIFY_SOURCE twin, which takes the size of the buffer
// last. Our checks come first, and the twin's own still apply.
#define TWINS(type, name, parameters, arguments, ...)                                                                  \
  BEFORE(type, name, parameters, arguments, __VA_ARGS__)                                                               \
  REPLACE(type, __##name##_chk, (UNPACK parameters, size_t room)) {                                                    \
    const char *self = #name;                                                                                          \
    __VA_ARGS__;                                                                                                       \
    return REAL(__##name##_chk)(UNPACK arguments, room);                                                               \
  }

// The same for a function that fills up to `limit` bytes of `buffer`. A twin
// aborts if that is more than it has room for, so we report first.
#define FILLS(type, name, parameters, arguments, limit, after, twin_parameters, twin_arguments)                        \
  AROUND(type, name, parameters, arguments, (MAY_FILL(buffer, limit)), (after))                                        \
  AROUND(type, __##name##_chk, twin_parameters, twin_arguments,                                                        \
         (WRITES(buffer, (uptr)(limit) > room * sizeof *buffer ? (limit) : 0); MAY_FILL(buffer, limit)), (after))

#define PARSES(type, name, character, parameters, arguments)                                                           \
  REPLACE(type, name, (const character *text, character **end_out UNPACK parameters)) {                                \
    const char *self = #name;                                                                                          \
    character *end = 0; /* and still, after a bad base */                                                              \
    READS_IF_STRICT(text, NO_LIMIT);                                                                                   \
    WRITES_ONE(end_out);                                                                                               \
    type result = REAL(name)(text, &end UNPACK arguments);                                                             \
    if (end)                                                                                                           \
      check_number(self, text, end, sizeof *text);                                                                     \
    if (end && end_out)                                                                                                \
      *end_out = end;                                                                                                  \
    return result;                                                                                                     \
  }

#define CONVERTS(type, name, ...)                                                                                      \
  DEFINE(type, name, (const char *text)) { return (type)__VA_ARGS__; }

// libc's strdup keeps no frame pointer, and would hide its caller from the allocation's stack trace.
#define DUPLICATES(name, character, parameters, limit)                                                                 \
  DEFINE(character *, name, (const character *text UNPACK parameters)) {                                               \
    const char *self = #name;                                                                                          \
    uptr length = text_length(text, sizeof *text, limit);                                                              \
    READS_IF_STRICT(text, NO_LIMIT);                                                                                   \
    READS(text, smaller(length + 1, limit) * sizeof *text);                                                            \
    character *copy = malloc_as(self, (length + 1) * sizeof *text);                                                    \
    if (copy) {                                                                                                        \
      fast_copy(copy, text, length * sizeof *text);                                                                    \
      copy[length] = 0;                                                                                                \
    }                                                                                                                  \
    return copy;                                                                                                       \
  }

#if MAY_REPLACE_SINCE(38)
// Copies what fits behind the first `had` characters, and returns the length that all would have.
static uptr copy_truncated(const char *self, void *to, const void *from, uptr unit, uptr size, uptr had) {
  uptr length = text_length(from, unit, NO_LIMIT);
  READS(from, (length + 1) * unit);
  READS(to, had * unit);
  if (had < size) {
    uptr bytes = smaller(length, size - had - 1) * unit;
    char *end = (char *)to + had * unit;
    WRITES(end, bytes + unit);
    fast_copy(end, from, bytes);
    fast_set(end + bytes, 0, unit);
  }
  return had + length;
}

// With an older glibc, a library may have brought its own where no lookup finds it.
#define TRUNCATES(name, character, had)                                                                                \
  DEFINE(size_t, name, (character * to, const character *from, size_t n)) {                                            \
    return copy_truncated(#name, to, from, sizeof *to, n, had);                                                        \
  }                                                                                                                    \
  DEFINE(size_t, __##name##_chk, (character * to, const character *from, size_t n, size_t room)) {                     \
    size_t length = copy_truncated(#name, to, from, sizeof *to, n, had);                                               \
    if (n > room)                                                                                                      \
      __chk_fail();                                                                                                    \
    return length;                                                                                                     \
  }
#endif

#include "child/libc/libc.def"
