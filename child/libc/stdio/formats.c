// Walks printf and scanf formats, to find the memory that the arguments name.
// It stops at what it does not know, such as numbered arguments.
#include "child/libc/stdio/formats.h"

struct cursor {
  const char *at;
  uptr unit;
};

INLINE u32 peek(const struct cursor *c) { return c->unit == 1 ? *(const u8 *)c->at : *(const u32 *)c->at; }

INLINE u32 take(struct cursor *c) {
  u32 character = peek(c);
  c->at += character ? c->unit : 0;
  return character;
}

INLINE bool skip(struct cursor *c, u32 character) { return peek(c) == character && take(c); }

INLINE bool next_directive(struct cursor *c) {
  for (u32 character; (character = take(c));)
    if (character == '%' && !skip(c, '%'))
      return true;
  return false;
}

INLINE uptr take_number(struct cursor *c) {
  uptr number = 0;
  while (peek(c) - '0' < 10)
    number = smaller(number * 10 + take(c) - '0', NO_LIMIT);
  return number;
}

// The sizes that a length modifier names. With one that is long, text is wide.
struct length {
  u8 integer, real;
  bool is_long;
};

INLINE struct length take_length(struct cursor *c) {
  const struct length longest = {sizeof(long long), sizeof(long double), true}, word = {sizeof(long), 8, true};
  if (skip(c, 'h'))
    return (struct length){skip(c, 'h') ? 1 : 2, 4};
  if (skip(c, 'l'))
    return skip(c, 'l') ? longest : word;
  if (skip(c, 'L') || skip(c, 'q'))
    return longest;
  if (skip(c, 'j'))
    return (struct length){8, 8, true};
  return skip(c, 'z') || skip(c, 'Z') || skip(c, 't') ? word : (struct length){4, 4};
}

#define INTEGER_CASES                                                                                                  \
  case 'd':                                                                                                            \
  case 'i':                                                                                                            \
  case 'o':                                                                                                            \
  case 'u':                                                                                                            \
  case 'x':                                                                                                            \
  case 'X':                                                                                                            \
  case 'b'
#define REAL_CASES                                                                                                     \
  case 'a':                                                                                                            \
  case 'A':                                                                                                            \
  case 'e':                                                                                                            \
  case 'E':                                                                                                            \
  case 'f':                                                                                                            \
  case 'F':                                                                                                            \
  case 'g':                                                                                                            \
  case 'G'

INLINE void walk_print(const char *function, struct cursor c, va_list arguments) {
  while (next_directive(&c)) {
    while (skip(&c, '0') || skip(&c, '-') || skip(&c, '#') || skip(&c, ' ') || skip(&c, '+') || skip(&c, '\'') ||
           skip(&c, 'I')) {
    }
    if (skip(&c, '*'))
      (void)va_arg(arguments, int);
    else
      take_number(&c);
    uptr precision = NO_LIMIT;
    if (skip(&c, '.'))
      precision = skip(&c, '*') ? smaller(va_arg(arguments, int), NO_LIMIT) : take_number(&c);
    struct length length = take_length(&c);
    u32 conversion = take(&c);
    switch (conversion) {
    INTEGER_CASES:
    case 'c':
    case 'C':
    case 'p':
      // NOLINTNEXTLINE(bugprone-branch-clone): the types differ
      length.integer > sizeof(long) ? (void)va_arg(arguments, long long) : (void)va_arg(arguments, long);
      break;
    REAL_CASES:
      // NOLINTNEXTLINE(bugprone-branch-clone): the types differ
      length.real > 8 ? (void)va_arg(arguments, long double) : (void)va_arg(arguments, double);
      break;
    case 's':
    case 'S': {
      const void *text = va_arg(arguments, const void *);
      uptr unit = conversion == 'S' || length.is_long ? sizeof(wchar_t) : 1;
      // A precision counts output bytes, and one wide character may need several.
      if (unit > c.unit && precision != NO_LIMIT)
        precision = (precision + 5) / 6;
      if (text)
        check_range(function, text, text_bytes(text, unit, precision), ACCESS_READ);
      break;
    }
    case 'n':
      check_range(function, va_arg(arguments, void *), length.integer, ACCESS_WRITE);
      break;
    case 'm':
      break;
    default:
      return;
    }
  }
}

void check_print_arguments(const char *function, const void *format, uptr unit, va_list arguments) {
  if (!format)
    return;
  check_range(function, format, text_bytes(format, unit, NO_LIMIT), ACCESS_READ);
  va_list copy;
  va_copy(copy, arguments);
  if (unit == 1)
    walk_print(function, (struct cursor){format, 1}, copy);
  else
    walk_print(function, (struct cursor){format, sizeof(wchar_t)}, copy);
  va_end(copy);
}

// Describes what one directive stores. Returns false for an unknown one.
static bool take_scan_directive(struct cursor *c, struct scan_target *t) {
  uptr width = take_number(c);
  bool allocates = skip(c, 'm');
  struct length length = take_length(c);
  u32 conversion = take(c);
  uptr unit = conversion == 'S' || conversion == 'C' || length.is_long ? sizeof(wchar_t) : 1;
  *t = (struct scan_target){.counts = conversion != 'n'};
  switch (conversion) {
  INTEGER_CASES:
  case 'n':
    t->size = length.integer;
    return true;
  REAL_CASES:
    t->size = length.real;
    return true;
  case 'p':
    t->size = sizeof(void *);
    return true;
  case 'c':
  case 'C':
    t->size = allocates ? sizeof(void *) : larger(width, 1) * unit;
    return true;
  case '[':
    skip(c, '^');
    skip(c, ']');
    while (peek(c) && take(c) != ']') {
    }
    __attribute__((fallthrough));
  case 's':
  case 'S':
    t->is_text = !allocates;
    t->size = allocates ? sizeof(void *) : unit;
    return true;
  default:
    return false;
  }
}

void watch_scan(const char *function, struct scan *scan, const void *format, uptr unit, va_list arguments) {
  check_range(function, format, text_bytes(format, unit, NO_LIMIT), ACCESS_READ);
  va_list copy;
  va_copy(copy, arguments);
  struct cursor c = {format, unit};
  for (scan->count = 0; scan->count < COUNT_OF(scan->targets) && next_directive(&c);) {
    struct scan_target *t = &scan->targets[scan->count];
    bool discarded = skip(&c, '*');
    if (!take_scan_directive(&c, t))
      break;
    if (discarded)
      continue;
    t->output = watch_output(va_arg(copy, void *), t->is_text ? NO_LIMIT : t->size);
    scan->count++;
  }
  va_end(copy);
}

void check_scan(const char *function, const struct scan *scan, int assigned) {
  for (const struct scan_target *t = scan->targets; t < scan->targets + scan->count; t++) {
    assigned -= t->counts;
    if (assigned < 0)
      return;
    check_output(function, t->output, t->is_text ? text_bytes((void *)t->output.begin, t->size, NO_LIMIT) : t->size);
  }
}
