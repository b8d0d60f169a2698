// Lets newer.c link where glibc is older, as libbsd would.
#include <features.h>
#if !__GLIBC_PREREQ(2, 38)
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <wchar.h>

void strlcpy(void) { abort(); }
void strlcat(void) { abort(); }
void wcslcpy(void) { abort(); }
void __strlcpy_chk(void) { abort(); }
long __isoc23_strtol(const char *text, char **end, int base) { return *end = (char *)text + 3, 123; }
long __isoc23_wcstol(const wchar_t *text, wchar_t **end, int base) { return *end = (wchar_t *)text + 3, 123; }
int __isoc23_sscanf(void) { abort(); }
int __isoc23_vsscanf(const char *text, const char *format, va_list list) { return __builtin_memcpy(va_arg(list, char *), "word", 5), 1; }
#endif
