// Runs word-at-a-time functions on correct strings of every short length and alignment, up to a page's end.
#define _GNU_SOURCE
#include <ctype.h>
#include <glob.h>
#include <iconv.h>
#include <locale.h>
#include <regex.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

static char *string(size_t lead, size_t length) {
  char *block = memset(malloc(lead + length + 1), 'a', lead + length);
  block[lead + length] = 0;
  return block + lead;
}

#ifdef __x86_64__
#include <immintrin.h>

// Libraries such as PCRE2 scan as libc does, by aligned blocks. An unterminated string must still be caught.
static size_t own_length(const char *text) {
  for (const char *at = text - (size_t)text % 16;; at += 16)
    for (int ends = _mm_movemask_epi8(_mm_cmpeq_epi8(_mm_load_si128((const void *)at), _mm_setzero_si128())); ends; ends &= ends - 1)
      if (at + __builtin_ctz(ends) >= text)
        return at + __builtin_ctz(ends) - text;
}

__attribute__((target("avx2"))) static int in_wide_block(const char *text) {
  __m256i block = _mm256_load_si256((const void *)(text - (size_t)text % 32));
  return _mm256_movemask_epi8(_mm256_cmpeq_epi8(block, _mm256_set1_epi8(*text))) >> (size_t)text % 32 & 1;
}
#define IN_WIDE_BLOCK(text) (__builtin_cpu_supports("avx2") ? in_wide_block(text) : 1)
#else
#ifdef __arm__
#pragma GCC target("fpu=neon")
#endif
#include <arm_neon.h>

__attribute__((noipa)) static size_t own_length(const char *text) {
  for (const char *at = text - (size_t)text % 16;; at += 16) {
    volatile uint8x16_t block = vld1q_u8(__builtin_assume_aligned(at, 16));
    for (int i = 0; i < 16; i++)
      if (!block[i] && at + i >= text)
        return at + i - text;
  }
}
#define IN_WIDE_BLOCK(text) 1
#endif

static long exercise(size_t lead, size_t length) {
  char *a = string(lead, length), *b = string(lead / 2, length), *to = string(0, 2 * length), *set = string(0, 20), *end;
  long sum = strlen(a) + strnlen(a, 999) + strcmp(a, b) + strncmp(a, b, 999) + strcasecmp(a, b) + strncasecmp(a, b, 999) +
             strcoll(a, b) + strverscmp(a, b) + memcmp(a, b, length) + strspn(a, "ab") + strspn(a, set) + strcspn(a, "xy") +
             !strchr(a, 'x') + !strrchr(a, 'x') + !strpbrk(a, "xy") + !strstr(a, "ax") + !strstr(a, set) + !strcasestr(a, "Ax") +
             !memchr(a, 'x', length) + !memrchr(a, 'x', length) + !memmem(a, length, "ax", 2) + strtol(a, &end, 16);
  sum += strlen(strcat(strcpy(to, a), b)) + sprintf(to, "%s%.*s", a, (int)length, b) + sscanf(a, "%s", to);
  sum += strlen(strncat(strncpy(to, a, length + 1), b, length)) + (strtok(to, "xy") != 0) + (getenv(a) != 0);
  sum += own_length(a) + IN_WIDE_BLOCK(a);
  wchar_t *wide = malloc((length + 1) * sizeof *wide);
  sum += mbstowcs(wide, a, length + 1) + wcslen(wide) + wcscmp(wide, wide) + !wcschr(wide, 'x') + !wcsrchr(wide, 'x') + wcstombs(to, wide, length + 1);
  free(a - lead), free(b - lead / 2), free(to), free(set), free(wide);
  return sum & 0xffff;
}

// Printing a double needs an aligned stack.
static void on_signal(int signal) { printf("signal %.1f\n", (double)signal); }

int main(int argc, char **argv) {
  if (argc > 1)
    return own_length(memset(malloc(32), 'a', 32));
  setlocale(LC_ALL, "C.UTF-8");
  long sum = 0;
  for (size_t lead = 0; lead < 34; lead++)
    for (size_t length = 0; length < 70; length++)
      sum += exercise(lead, length);
  for (size_t lead = 3900; lead < 4200; lead++)
    sum += exercise(lead, lead % 13);
  regex_t pattern;
  glob_t found;
  sum += regcomp(&pattern, "(a|b)+[[:alpha:]]$", REG_EXTENDED) + regexec(&pattern, string(3, 9), 0, 0, 0) + glob("/e*", 0, 0, &found);
  sum += iconv_close(iconv_open("UTF-16", "UTF-8"));
  signal(SIGUSR1, on_signal);
  raise(SIGUSR1);
  printf("%ld %d %s\n", sum, signal(SIGUSR1, SIG_DFL) == on_signal, getenv("LD_PRELOAD") ? getenv("LD_PRELOAD") : "none");
  return 0;
}
