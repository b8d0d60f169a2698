// Runs libc's word-at-a-time functions on correct strings of every short length and alignment, up to a page's end.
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

static long exercise(size_t lead, size_t length) {
  char *a = string(lead, length), *b = string(lead / 2, length), *to = string(0, 2 * length), *set = string(0, 20), *end;
  long sum = strlen(a) + strnlen(a, 999) + strcmp(a, b) + strncmp(a, b, 999) + strcasecmp(a, b) + strncasecmp(a, b, 999) +
             strcoll(a, b) + strverscmp(a, b) + memcmp(a, b, length) + strspn(a, "ab") + strspn(a, set) + strcspn(a, "xy") +
             !strchr(a, 'x') + !strrchr(a, 'x') + !strpbrk(a, "xy") + !strstr(a, "ax") + !strstr(a, set) + !strcasestr(a, "Ax") +
             !memchr(a, 'x', length) + !memrchr(a, 'x', length) + !memmem(a, length, "ax", 2) + strtol(a, &end, 16);
  sum += strlen(strcat(strcpy(to, a), b)) + sprintf(to, "%s%.*s", a, (int)length, b) + sscanf(a, "%s", to);
  sum += strlen(strncat(strncpy(to, a, length + 1), b, length)) + (strtok(to, "xy") != 0) + (getenv(a) != 0);
  wchar_t *wide = malloc((length + 1) * sizeof *wide);
  sum += mbstowcs(wide, a, length + 1) + wcslen(wide) + wcscmp(wide, wide) + !wcschr(wide, 'x') + !wcsrchr(wide, 'x') + wcstombs(to, wide, length + 1);
  free(a - lead), free(b - lead / 2), free(to), free(set), free(wide);
  return sum & 0xffff;
}

// Printing a double needs an aligned stack.
static void on_signal(int signal) { printf("signal %.1f\n", (double)signal); }

int main(void) {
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
