// Replacements for the printf and scanf families.
#include "child/libc/stdio/formats.h"

#include <stdio.h>

// Defines a variadic function by its va_list twin. Parameters and arguments are
// those before the format, each followed by a comma.
#define VARIADIC(name, twin, character, parameters, arguments)                                                         \
  REPLACEABLE int replace_##name(UNPACK parameters const character *format, ...) __asm__(#name);                       \
  ALSO_AS_INTERCEPTOR(name, #name)                                                                                     \
  int replace_##name(UNPACK parameters const character *format, ...) {                                                 \
    va_list list;                                                                                                      \
    va_start(list, format);                                                                                            \
    int result = checked_##twin(UNPACK arguments format, list);                                                        \
    va_end(list);                                                                                                      \
    return result;                                                                                                     \
  }

// Defines both. The program may replace one and build it on the other, so the
// variadic one does not call through the twin's symbol.
#define FAMILY(name, twin, character, parameters, arguments, ...)                                                      \
  static int checked_##twin(UNPACK parameters const character *format, va_list list);                                  \
  REPLACE(int, twin, (UNPACK parameters const character *format, va_list list)) {                                      \
    return checked_##twin(UNPACK arguments format, list);                                                              \
  }                                                                                                                    \
  VARIADIC(name, twin, character, parameters, arguments)                                                               \
  static int checked_##twin(UNPACK parameters const character *format, va_list list) { __VA_ARGS__ }

#define PRINTS(name, twin, character, parameters, arguments)                                                           \
  FAMILY(name, twin, character, parameters, arguments, check_print_arguments(#name, format, sizeof *format, list);     \
         return REAL(twin)(UNPACK arguments format, list);)

// The _chk twins take a flag before the format.
#define PRINTS_TWINS(name, character, parameters, arguments)                                                           \
  PRINTS(name, v##name, character, parameters, arguments)                                                              \
  PRINTS(__##name##_chk, __v##name##_chk, character, (UNPACK parameters int flag, ), (UNPACK arguments flag, ))

PRINTS_TWINS(printf, char, (), ())
PRINTS_TWINS(fprintf, char, (FILE * f, ), (f, ))
PRINTS_TWINS(dprintf, char, (int fd, ), (fd, ))
PRINTS_TWINS(asprintf, char, (char **out, ), ((check_range("asprintf", out, sizeof *out, ACCESS_WRITE), out), ))
PRINTS_TWINS(wprintf, wchar_t, (), ())
PRINTS_TWINS(fwprintf, wchar_t, (FILE * f, ), (f, ))

// A call that fails for lack of room has filled the buffer.
#define PRINTS_INTO(name, twin, character, parameters, arguments, limit)                                               \
  FAMILY(name, twin, character, (character * to, UNPACK parameters), (to, UNPACK arguments),                           \
         check_print_arguments(#name, format, sizeof *to, list);                                                       \
         struct output output = watch_output(to, smaller(limit, NO_LIMIT) * sizeof *to); int before = errno;           \
         int result = REAL(twin)(to, UNPACK arguments format, list);                                                   \
         uptr written = result >= 0                                             ? smaller(result + 1ul, limit)         \
                        : sizeof *to > 1 && (errno == before || errno == E2BIG) ? larger(limit, 1) - 1                 \
                                                                                : 0;                                   \
         check_output(#name, output, written * sizeof *to); return result;)

PRINTS_INTO(sprintf, vsprintf, char, (), (), NO_LIMIT)
PRINTS_INTO(snprintf, vsnprintf, char, (size_t n, ), (n, ), n)
PRINTS_INTO(swprintf, vswprintf, wchar_t, (size_t n, ), (n, ), n)

// glibc would abort before we could say what was overrun, so these run the plain
// function, and then apply the twin's own rule.
#define FORTIFIED(name, character, parameters, arguments, needed)                                                      \
  FAMILY(__##name##_chk, __v##name##_chk, character, (character * to, UNPACK parameters int flag, size_t room, ),      \
         (to, UNPACK arguments flag, room, ), (void)flag;                                                              \
         int result = checked_v##name(to, UNPACK arguments format, list); if ((needed) > room) __chk_fail();           \
         return result;)

FORTIFIED(sprintf, char, (), (), result + 1ul)
FORTIFIED(snprintf, char, (size_t n, ), (n, ), n)
FORTIFIED(swprintf, wchar_t, (size_t n, ), (n, ), n)

#define SCANS(name, twin, character, parameters, arguments, source)                                                    \
  FAMILY(name, twin, character, parameters, arguments, struct scan scan; const character *text = source;               \
         if (text) check_range(#name, text, text_bytes(text, sizeof *text, NO_LIMIT), ACCESS_READ);                    \
         watch_scan(#name, &scan, format, sizeof *format, list);                                                       \
         int result = REAL(twin)(UNPACK arguments format, list); check_scan(#name, &scan, result); return result;)

#define SCANNERS(prefix, w, character)                                                                                 \
  SCANS(prefix##w##scanf, prefix##v##w##scanf, character, (), (), 0)                                                   \
  SCANS(prefix##f##w##scanf, prefix##vf##w##scanf, character, (FILE * f, ), (f, ), 0)                                  \
  SCANS(prefix##s##w##scanf, prefix##vs##w##scanf, character, (const character *s, ), (s, ), s)

SCANNERS(, , char)
SCANNERS(__isoc99_, , char)
SCANNERS(, w, wchar_t)
SCANNERS(__isoc99_, w, wchar_t)
#if MAY_REPLACE_SINCE(38)
SCANNERS(__isoc23_, , char)
SCANNERS(__isoc23_, w, wchar_t)
#endif
