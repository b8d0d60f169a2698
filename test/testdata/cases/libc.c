#include "case.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <strings.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <wchar.h>

#define OVERFLOW "heap-buffer-overflow"
// One byte too small for 12, in the bad twin.
#define ROOM block(12 - bad)
#define ELEVEN ((char *)hide("eleven char"))
#define LONGER ((char *)hide("aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"))
#define UNENDED text(12, bad)
#define CALLS(name, bug, call) CASE(name, bug) { use((long)(call)); }
#define DISCARD fopen("/dev/null", "w")

CALLS(memcpy_write, OVERFLOW, memcpy(ROOM, ELEVEN, n(12)))
CALLS(memcpy_read, OVERFLOW, memcpy(block(12), ROOM, n(12)))
CALLS(memcpy_across_object, OVERFLOW, memcpy(block(4000), block(bad ? 8 : 4000), n(4000)))
CALLS(memcpy_negative_size, "negative-size-param", memset(block(8), 0, n(-bad)))
CALLS(mempcpy_write, OVERFLOW, mempcpy(ROOM, ELEVEN, n(12)))
CALLS(memmove_write, OVERFLOW, memmove(ROOM, ELEVEN, n(12)))
CALLS(memset_write, OVERFLOW, memset(ROOM, 0, n(12)))
CALLS(memcmp_read, OVERFLOW, memcmp(ROOM, ELEVEN, n(12)))
CALLS(bcmp_read, OVERFLOW, bcmp(ROOM, ELEVEN, n(12)))
CALLS(memchr_read, OVERFLOW, memchr(ROOM, 'z', n(12)))
CALLS(memchr_stops_at_match, OVERFLOW, memchr(block(4), bad ? 'z' : 'a', n(12)))
CALLS(memrchr_read, OVERFLOW, memrchr(ROOM, 'z', n(12)))
CALLS(memmem_read, OVERFLOW, memmem(ROOM, n(12), ELEVEN, 2))
CALLS(memccpy_write, "+" OVERFLOW, memccpy(ROOM, ELEVEN, 0, n(100)))
CALLS(strlen_read, OVERFLOW, strlen(UNENDED))
CALLS(strnlen_read, OVERFLOW, strnlen(ROOM, n(12)))
CALLS(strcpy_write, OVERFLOW, strcpy(ROOM, ELEVEN))
CALLS(stpcpy_write, "+" OVERFLOW, stpcpy(ROOM, ELEVEN))
CALLS(strncpy_pads, OVERFLOW, strncpy(ROOM, hide("a"), n(12)))
CALLS(strcat_write, OVERFLOW, strcat(strcpy(ROOM, ELEVEN + 6), ELEVEN + 5))
CALLS(strncat_write, OVERFLOW, strncat(strcpy(ROOM, ELEVEN + 6), ELEVEN, n(6)))
CALLS(strcmp_read, OVERFLOW, strcmp(UNENDED, LONGER))
CALLS(strcmp_stops_at_difference, OVERFLOW, strcmp(block(4), bad ? LONGER : ELEVEN))
CALLS(strncmp_read, OVERFLOW, strncmp(ROOM, LONGER, n(12)))
CALLS(strcasecmp_read, OVERFLOW, strcasecmp(UNENDED, hide("AAAAAAAAAAAAAAAAAAAA")))
CALLS(strchr_read, OVERFLOW, strchr(UNENDED, 'z'))
CALLS(strrchr_read, OVERFLOW, strrchr(UNENDED, 'a'))
CALLS(strstr_read, OVERFLOW, strstr(UNENDED, ELEVEN))
CALLS(strspn_read, OVERFLOW, strspn(UNENDED, LONGER))
CALLS(strcspn_read, OVERFLOW, strcspn(UNENDED, hide("xy")))
CALLS(strpbrk_read, OVERFLOW, strpbrk(UNENDED, hide("xy")))
CALLS(strtok_read, OVERFLOW, strtok(UNENDED, hide("\n")))
// Whatever follows the text is a delimiter.
static char *all_but_own(const char *own) {
  static char set[256];
  for (int c = 1, count = 0; c < 256; c++)
    if (!strchr(own, c))
      set[count++] = (char)c;
  return set;
}
CASE(strtok_r_cuts_past_end, "+" OVERFLOW) {
  char *whole = text(16, bad), own[] = {whole[0], 0}, *state;
  hide(strtok_r(whole, all_but_own(own), &state));
}
CALLS(strdup_read, OVERFLOW, strdup(UNENDED))
CALLS(strtol_read, OVERFLOW, strtol(UNENDED, NULL, 16))
static __typeof__(strtoumax) *volatile not_inline = strtoumax; // older headers would call another name
CALLS(strtoumax_read, OVERFLOW, not_inline(UNENDED, NULL, 16))
CALLS(strtod_read, "+" OVERFLOW, strtod(memset(UNENDED, '1', 11 + bad), NULL))
CALLS(atoi_read, OVERFLOW, atoi(memset(text(4, bad), '1', 3 + bad)))

#define WIDE_ROOM ((wchar_t *)block(16 - 4 * bad))
#define THREE ((wchar_t *)hide(L"abc"))
CALLS(wcslen_read, OVERFLOW, wcslen(memcpy(WIDE_ROOM, THREE, 16 - 4 * bad)))
CALLS(wcscpy_write, "+" OVERFLOW, wcscpy(WIDE_ROOM, THREE))
CALLS(wcsncpy_write, "+" OVERFLOW, wcsncpy(WIDE_ROOM, THREE, n(4)))
CALLS(wcscat_write, OVERFLOW, wcscat(wcscpy(WIDE_ROOM, THREE + 2), THREE + 1))
CALLS(wmemset_write, "+" OVERFLOW, wmemset(WIDE_ROOM, 1, n(4)))
CALLS(mbstowcs_write, OVERFLOW, mbstowcs(WIDE_ROOM, hide("abc"), n(4)))
CALLS(swprintf_write, "+" OVERFLOW, swprintf(WIDE_ROOM, n(10), L"%d", 123))

CALLS(sprintf_write, OVERFLOW, sprintf(ROOM, "%.5s%d", ELEVEN, 123456))
CALLS(snprintf_write, OVERFLOW, snprintf(ROOM, n(12), "%s%d", LONGER, 1))
CALLS(snprintf_generous_limit, OVERFLOW, snprintf(ROOM, n(100), "%011d", 1))
CALLS(printf_string, OVERFLOW, fprintf(DISCARD, "%% %5.2f %*ld %Lg %s", 1.0, 3, 2l, 3.0l, UNENDED))
CALLS(printf_precision, "+" OVERFLOW, fprintf(DISCARD, "%d%.*s", 1, 12, ROOM))
CALLS(printf_count, OVERFLOW, fprintf(DISCARD, "abc%n", (int *)block(4 - bad)))
CALLS(printf_format, OVERFLOW, fprintf(DISCARD, UNENDED, 1))
CALLS(sscanf_string, OVERFLOW, sscanf(hide("1 eleven_char"), "%*d %s", ROOM))
CALLS(sscanf_set, OVERFLOW, sscanf(ELEVEN, "%[^]!]", ROOM))
CALLS(sscanf_number, OVERFLOW, sscanf(hide("1 2"), "%hhd %lld", block(1), (long long *)block(8 - bad)))
CALLS(sscanf_unassigned, OVERFLOW, sscanf(hide(bad ? "1" : "x"), "%d", (int *)block(1)))
CALLS(fscanf_string, OVERFLOW, fscanf(stream_of("eleven_char"), "%s", ROOM))

CALLS(read_write, OVERFLOW, read(descriptor_of("twelve bytes"), ROOM, n(100)))
CALLS(pread_write, OVERFLOW, pread(open("/dev/zero", O_RDONLY), ROOM, n(12), 0))
CALLS(fread_write, OVERFLOW, fread(ROOM, 3, n(10), stream_of("twelve bytes")))
CALLS(fgets_write, OVERFLOW, fgets(ROOM, n(100), stream_of(ELEVEN)))
CALLS(getline_write, OVERFLOW, getline(&(char *){ROOM}, &(size_t){100}, stream_of(ELEVEN)))
CALLS(write_read, OVERFLOW, write(open("/dev/null", O_WRONLY), ROOM, n(12)))
CALLS(writev_read, OVERFLOW, writev(open("/dev/null", O_WRONLY), (struct iovec[]){{ELEVEN, 2}, {ROOM, 12}}, 2))
CALLS(fwrite_read, OVERFLOW, fwrite(ROOM, 4, n(3), DISCARD))
CALLS(fputs_read, OVERFLOW, fputs(UNENDED, DISCARD))
CALLS(puts_read, OVERFLOW, puts(UNENDED))

// The result is the size of the datagram, and not of what was written.
CASE(recv_truncated, OVERFLOW) {
  int ends[2];
  socketpair(AF_UNIX, SOCK_DGRAM, 0, ends);
  use(send(ends[0], block(100), 100, 0));
  use(recv(ends[1], block(8), n(bad ? 40 : 8), MSG_TRUNC));
}

CASE(recv_write, OVERFLOW) {
  int ends[2];
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
  send(ends[0], ELEVEN, 12, 0);
  use(recv(ends[1], ROOM, n(100), 0));
}

CASE(read_into_stack, "stack-buffer-overflow") {
  char a[12];
  use(read(descriptor_of(bad ? "thirteen byte" : "twelve bytes"), hide(a), n(100)));
}

static int all_equal(const void *a, const void *b) { return (void)a, (void)b, 0; }
CASE(qsort_range, "+" OVERFLOW) { qsort(ROOM, n(3), 4, all_equal); }
CALLS(erand48_state, "+" OVERFLOW, erand48((unsigned short *)block(6 - bad)))

CASE(memcpy_overlap, "memcpy-param-overlap") { char *p = block(32); hide(memcpy(p, p + 8 - bad, n(8))); }
CASE(memcpy_overlap_fixed_size, "memcpy-param-overlap") { char *p = block(64); hide(memcpy(hide(p + 24 - bad), p, 24)); }
CASE(memcpy_to_itself, OVERFLOW) { char *p = ROOM; hide(memcpy(hide(p), p, n(12))); }
CASE(strcpy_overlap, "strcpy-param-overlap") { char *p = strcpy(block(32), "abc"); hide(strcpy(hide(p + 4 - bad), p)); }
CASE(strcat_overlap, "strcat-param-overlap") { char *p = strcpy(block(32), "abc"); hide(strcat(p, hide(bad ? p + 1 : "x"))); }

// What _FORTIFY_SOURCE turns calls into, when it does not know the buffer's size.
void *__memcpy_chk(void *, const void *, size_t, size_t);
char *__strcpy_chk(char *, const char *, size_t);
long __read_chk(int, void *, size_t, size_t);
char *__fgets_chk(char *, size_t, int, FILE *);
int __sprintf_chk(char *, int, size_t, const char *, ...);
int __fprintf_chk(FILE *, int, const char *, ...);
CALLS(memcpy_chk_write, "+" OVERFLOW, __memcpy_chk(ROOM, ELEVEN, n(12), n(-1)))
CALLS(strcpy_chk_write, "+" OVERFLOW, __strcpy_chk(ROOM, ELEVEN, n(12 - bad)))
CALLS(read_chk_write, "+" OVERFLOW, __read_chk(descriptor_of("twelve bytes"), ROOM, n(12), n(12 - bad)))
CALLS(fgets_chk_write, "+" OVERFLOW, __fgets_chk(ROOM, n(100), 100, stream_of(ELEVEN)))
CALLS(sprintf_chk_write, "+" OVERFLOW, __sprintf_chk(ROOM, 1, n(12 - bad), "%011d", 1))
CALLS(fprintf_chk_read, "+" OVERFLOW, __fprintf_chk(DISCARD, 1, "%d%s", 1, UNENDED))
