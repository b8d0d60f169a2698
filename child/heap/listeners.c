// The program's own part in its reports: where they go, and the hooks that get their text.
#include "child/heap/heap.h"

#include <fcntl.h>

int report_fd = 2;
void (*report_callback)(const char *text);
static bool is_redirected;

// Each process writes to a file of its own, whose name is the prefix, a dot and its pid.
static struct {
  u8 path[PAGE];
  uptr prefix_size;
  long pid;
} report_file;

void report_to_descriptor(int fd) {
  report_fd = fd;
  is_redirected = true;
  report_file.prefix_size = 0;
}

void report_to_path(const char *prefix) {
  bool is_stdout = prefix && same_text(prefix, "stdout");
  report_to_descriptor(is_stdout ? 1 : 2);
  if (!prefix || is_stdout || same_text(prefix, "stderr"))
    return;
  report_file.prefix_size = copy_text(report_file.path, sizeof report_file.path - 32, prefix) - report_file.path;
  report_file.pid = 0;
}

const char *report_path(void) {
  u8 *path = report_file.path;
  long pid = SYS(getpid, 0);
  if (!report_file.prefix_size || report_file.pid == pid)
    return report_file.prefix_size ? (char *)path : 0;
  report_file.pid = pid;
  copy_number(copy_text(path + report_file.prefix_size, 2, "."), pid);
  if (!can_ask()) // there will be nothing to write
    return (char *)path;
  for (u8 *at = path + 1; *at; at++) {
    if (*at == '/') {
      *at = 0;
      SYS(mkdirat, AT_FDCWD, path, 0755);
      *at = '/';
    }
  }
  long fd = SYS(openat, AT_FDCWD, path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0660);
  if (fd < 0)
    print_text(
        "sanshift: warning: cannot write a report to its file: check log_path, or __sanitizer_set_report_path\n");
  report_fd = fd < 0 ? 2 : (int)fd;
  return (char *)path;
}

void print_report(const char *text) {
  report_path();
  for (long left = (long)text_size(text), done = 0; left && (done >= 0 || done == -EINTR);)
    if ((done = SYS(write, report_fd, text, left)) > 0)
      text += done, left -= done;
}

static void print_summary(const char *line) {
  print_report(line);
  print_report("\n");
}
REPLACEABLE void __sanitizer_report_error_summary(const char *line) __attribute__((alias("print_summary")));

bool listens_to_summary(void) {
  void (*volatile in_use)(const char *) = __sanitizer_report_error_summary;
  return in_use != print_summary;
}

u32 listeners_prepare(u32 bug) {
  u32 listeners = is_redirected ? LISTENS_AND_PRINTS : 0;
  if ((bug != BUG_QUESTION || block->questions.question == ASK_UNDEFINED) && listens_to_summary())
    listeners |= LISTENS_TO_SUMMARY;
  if (bug != BUG_QUESTION && bug != BUG_LEAK && report_callback)
    listeners |= LISTENS_TO_TEXT;
  if (listeners)
    block->reports.echo.summary[0] = block->reports.echo.text[0] = 0;
  return listeners;
}

void listeners_tell(u32 listeners) {
  const char *text = (char *)block->reports.echo.text, *summary = (char *)block->reports.echo.summary;
  if ((listeners & LISTENS_AND_PRINTS) && *text)
    print_report(text);
  if ((listeners & LISTENS_TO_SUMMARY) && *summary)
    __sanitizer_report_error_summary(summary);
  if ((listeners & LISTENS_TO_TEXT) && *text && report_callback)
    report_callback(text);
}
