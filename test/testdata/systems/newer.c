// Calls a function of a newer glibc. With a second argument, its buffer is one byte short.
#define _GNU_SOURCE
#include <limits.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

size_t strlcpy(char *, const char *, size_t), strlcat(char *, const char *, size_t), __strlcpy_chk(char *, const char *, size_t, size_t);
size_t wcslcpy(wchar_t *, const wchar_t *, size_t);
long __isoc23_strtol(const char *, char **, int), __isoc23_wcstol(const wchar_t *, wchar_t **, int);
int __isoc23_sscanf(const char *, const char *, ...);

static int short_by;
static void *room(size_t size) { return calloc(1, size - short_by); }
static void *copy_of(const void *text, size_t size, size_t unit) { return memcpy(malloc(size - short_by * unit), text, size - short_by * unit); }

// The oldest version of each does otherwise.
static int versions_are_default(void) {
  char buffer[4] = "abc";
  FILE *empty = fmemopen(buffer, 0, "r");
  regex_t pattern;
  regmatch_t match = {1, 2};
  return realpath(".", 0) && empty && !regcomp(&pattern, "a", 0) && regexec(&pattern, "ab", 1, &match, REG_STARTEND) == REG_NOMATCH;
}

int main(int argc, char **argv) {
  const char *name = argv[1];
  char *to;
  short_by = argc > 2;
  if (!strcmp(name, "strlcpy"))
    return strlcpy(to = room(4), "longer", 4) != 6 || strcmp(to, "lon");
  if (!strcmp(name, "strlcpy_source"))
    return strlcpy(malloc(2), copy_of("longer", 7, 1), 2) != 6;
  if (!strcmp(name, "strlcpy_chk"))
    return __strlcpy_chk(room(4), "abc", 4, 4 - short_by) != 3;
  if (!strcmp(name, "strlcat"))
    return strlcat(strcpy(to = room(5), "ab"), "cdef", 5) != 6 || strcmp(to, "abcd") || strlcat(to, "x", 2) != 3;
  if (!strcmp(name, "wcslcpy"))
    return wcslcpy(room(3 * sizeof(wchar_t)), L"ab", 9) != 2;
  if (!strcmp(name, "strtol"))
    return __isoc23_strtol(copy_of("123", 4, 1), 0, 10) != 123;
  if (!strcmp(name, "wcstol"))
    return __isoc23_wcstol(copy_of(L"123", sizeof L"123", sizeof(wchar_t)), 0, 10) != 123;
  if (!strcmp(name, "sscanf"))
    return __isoc23_sscanf("word", "%s", room(5)) != 1;
  return !versions_are_default();
}
