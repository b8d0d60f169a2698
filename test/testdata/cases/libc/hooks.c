// Prints each hook that a comparison calls. With NO_HOOKS it only calls one itself.
#define _GNU_SOURCE
#include <sanitizer/common_interface_defs.h>
#include <stdio.h>
#include <string.h>

static const char *const word = "needle";

#ifndef NO_HOOKS
#define HOOK(name, matched, ...) \
  void __sanitizer_weak_hook_##name(void *caller, __VA_ARGS__) { if (caller && b == word) printf(#name "=%d ", matched); }
HOOK(memcmp, !result, const void *a, const void *b, size_t n, int result)
HOOK(strcmp, !result, const char *a, const char *b, int result)
HOOK(strncmp, !result, const char *a, const char *b, size_t n, int result)
HOOK(strcasecmp, !result, const char *a, const char *b, int result)
HOOK(strncasecmp, !result, const char *a, const char *b, size_t n, int result)
HOOK(strstr, !!result, const char *a, const char *b, char *result)
HOOK(strcasestr, !!result, const char *a, const char *b, char *result)
HOOK(memmem, !!result, const void *a, size_t n, const void *b, size_t m, void *result)
#endif

int main(void) {
  const char *text = "neeDLE";
  volatile long result;
  result = memcmp(text, word, 6), result = strcmp(text, word), result = strncmp(text, word, 3);
  result = strcasecmp(text, word), result = strncasecmp(text, word, 6);
  result = !strstr(text, word), result = !strcasestr(text, word), result = !memmem(text, 6, word, 6);
  __sanitizer_weak_hook_strcmp(0, text, word, 1);
}
