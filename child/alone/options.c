// Reads ASAN_OPTIONS and LSAN_OPTIONS. Options that are no numbers are the reporter's to read.
#include "child/alone/alone.h"
#include "child/base/hooks.h"

#define MOST_ENVIRONMENT MIB(8)

__attribute__((weak, visibility("default"))) const char *__asan_default_options(void), *__lsan_default_options(void),
    *__asan_default_suppressions(void);

// Rust's standard library defines this.
__attribute__((weak, visibility("default"))) void rust_eh_personality(void);

char **first_environment;
const char *address_options[2], *leak_options[2], *address_suppressions;

// A copy, since a program may write over its environment to change its title.
static const char *kept(const char *text) {
  if (!text || !*text)
    return "";
  u8 *copy = reserve(0, text_size(text) + 1, PROT_READ | PROT_WRITE);
  copy_text(copy, ~0ul, text);
  return (char *)copy;
}

static const char *variable(const char *start) {
  for (char **entry = first_environment; entry && *entry; entry++)
    if (starts_with(*entry, start))
      return kept(*entry + text_size(start));
  if (first_environment)
    return "";
  char *all = reserve(0, MOST_ENVIRONMENT, PROT_READ | PROT_WRITE);
  for (char *entry = all, *end = all + read_text("/proc/self/environ", all, MOST_ENVIRONMENT); entry < end;
       entry += text_size(entry) + 1)
    if (starts_with(entry, start))
      return entry + text_size(start);
  return "";
}

struct word {
  const char *begin, *end;
};

static bool is(struct word w, const char *lower_case) {
  while (w.begin < w.end && *lower_case && (*w.begin | 0x20) == (*lower_case | 0x20))
    w.begin++, lower_case++;
  return w.begin == w.end && !*lower_case;
}

static bool separates(char c) { return c == ':' || c == ',' || (u8)c <= ' '; }

_Noreturn static void refuse_option(struct word name, const char *cure) {
  print_text("sanshift: the option ");
  SYS(write, 2, name.begin, name.end - name.begin);
  print_text(cure);
  for (;;)
    SYS(exit_group, EXIT_FAILURE_STATUS);
}

static int number_in(struct word name, struct word value) {
  if (is(value, "true") || is(value, "yes") || is(value, "false") || is(value, "no"))
    return is(value, "true") || is(value, "yes");
  bool is_negative = *value.begin == '-';
  const char *digits = value.begin + is_negative, *at = digits;
  long number = 0;
  for (; at < value.end && *at >= '0' && *at <= '9' && number <= INT32_MAX; at++)
    number = number * 10 + *at - '0';
  if (at == digits || at != value.end || number > INT32_MAX)
    refuse_option(name, " has a wrong value: give it a number, true or false\n");
  return (int)(is_negative ? -number : number);
}

static void each_option(const char *at, void (*set)(struct word name, struct word value)) {
  while (*at) {
    struct word name = {at, at};
    while (!separates(*name.end) && *name.end != '=')
      name.end++;
    at = name.end + (*name.end != 0);
    if (*name.end != '=')
      continue;
    char quote = *at == '"' || *at == '\'' ? *at++ : 0;
    struct word value = {at, at};
    while (*value.end && (quote ? *value.end != quote : !separates(*value.end)))
      value.end++;
    set(name, value);
    at = value.end + (*value.end != 0);
  }
}

static void set_address_option(struct word name, struct word value) {
  struct address_options *o = &block->options.asan;
#define SET_IF_NAMED(option, _)                                                                                        \
  if (is(name, #option))                                                                                               \
    o->option = number_in(name, value);
  EACH_ADDRESS_OPTION(SET_IF_NAMED)
  block->options.has_suppressions |= is(name, "suppressions") && value.begin < value.end;
  if (o->redzone < 16 || o->redzone > 2048 || (o->redzone & (o->redzone - 1)))
    refuse_option(name, " has a wrong value: give a power of two from 16 to 2048\n");
}

static void set_leak_option(struct word name, struct word value) {
  // In the order of the ROOTS_* bits.
  static const char roots[][20] = {"use_globals",      "use_stacks",    "use_registers", "use_tls",
                                   "use_root_regions", "use_unaligned", "use_poisoned"};
  struct leak_options *o = &block->options.leaks;
  for (u32 i = 0; i < COUNT_OF(roots); i++)
    if (is(name, roots[i]))
      o->roots = (o->roots & ~(1u << i)) | (u32)(number_in(name, value) != 0) << i;
}

static bool bounds_are_off(void) {
  const char *text = variable("SANSHIFT_BOUNDS="), *name = "SANSHIFT_BOUNDS";
  struct word value = {text, text + text_size(text)};
  if (*text && !is(value, "on") && !is(value, "off"))
    refuse_option((struct word){name, name + text_size(name)}, " has a wrong value: choose from on, off\n");
  return is(value, "off");
}

void read_own_options(void) {
  struct options *o = &block->options;
  struct address_options defaults = o->asan;
  o->asan.detect_leaks = o->asan.detect_stack_use_after_return = 1;
  // Rust never overlooks a failed allocation, and working code asks for more than there is.
  o->asan.allocator_may_return_null |= rust_eh_personality != 0;
  each_option(address_options[0] = kept(__asan_default_options ? __asan_default_options() : 0), set_address_option);
  each_option(address_options[1] = variable("ASAN_OPTIONS="), set_address_option);
  // As in ASan, the options that the sanitizers share may stand in either list. The suppressions there are of leaks.
  bool has_file = o->has_suppressions;
  each_option(leak_options[0] = kept(__lsan_default_options ? __lsan_default_options() : 0), set_address_option);
  each_option(leak_options[1] = variable("LSAN_OPTIONS="), set_address_option);
  address_suppressions = kept(__asan_default_suppressions ? __asan_default_suppressions() : 0);
  o->has_suppressions = has_file || *address_suppressions;
  // In ASan these stand for "the default".
  if (o->asan.quarantine_size_mb < 0)
    o->asan.quarantine_size_mb = defaults.quarantine_size_mb;
  if (o->asan.max_allocation_size_mb > 0)
    o->max_allocation = smaller(o->max_allocation, MIB(o->asan.max_allocation_size_mb));

  o->leaks = (struct leak_options){.on = o->asan.detect_leaks,
                                   .at_exit = o->asan.leak_check_at_exit,
                                   .roots = ROOTS_UNALIGNED - 1,
                                   .exit_code = o->asan.exitcode};
  each_option(leak_options[0], set_leak_option);
  each_option(leak_options[1], set_leak_option);
  o->skips_bounds = bounds_are_off();
  block->mailboxes[0].explain = true;
}

static bool needs_reporter;
static u8 log_path[PAGE];

static void note_log_option(struct word name, struct word value) {
  needs_reporter |= is(name, "log_exe_name") || (is(name, "print_summary") && !number_in(name, value));
  if (is(name, "log_path"))
    copy_text(log_path, smaller(value.end + 1 - value.begin, sizeof log_path), value.begin);
}

bool adopt_log_path(const char *undefined_options) {
  const char *lists[] = {address_options[0], address_options[1], leak_options[0], leak_options[1], undefined_options};
  for (uptr i = 0; i < COUNT_OF(lists); i++)
    each_option(lists[i], note_log_option);
  if (*log_path && !needs_reporter)
    report_to_path((char *)log_path);
  return !needs_reporter;
}
