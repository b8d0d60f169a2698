// Writes the .sancov files of -fsanitize-coverage=trace-pc-guard, unless the program defines the callbacks itself.
#include "child/compiled/compiled.h"

#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>

#define SANCOV_MAGIC 0xc0bfffffffffff64
#define MOST_GUARDS (1ul << 26)

// Each guard holds an index into these, from 1 on. With 0 it records nothing.
static uptr *guard_pcs, guard_count;

__attribute__((destructor)) static void dump_guards(void);

REPLACEABLE void __sanitizer_cov_trace_pc_guard_init(u32 *begin, const u32 *end) {
  runtime_start();
  if (!block->options.asan.coverage || !can_ask() || begin == end || *begin)
    return;
  save_coverage = dump_guards;
  if (!guard_pcs)
    guard_pcs = reserve(0, MOST_GUARDS * sizeof *guard_pcs, PROT_READ | PROT_WRITE);
  for (u32 *guard = begin; guard < end && guard_count < MOST_GUARDS; guard++)
    *guard = ++guard_count;
}

REPLACEABLE void __sanitizer_cov_trace_pc_guard(const u32 *guard) {
  if (*guard && guard_pcs)
    guard_pcs[*guard - 1] = (uptr)__builtin_return_address(0);
}

struct coverage_dump {
  const uptr *pcs;
  uptr count;
  u8 path[PAGE], *name; // the name follows the folder
};

static long open_sancov(struct coverage_dump *d, const char *module) {
  const char *name = *module ? module : (const char *)getauxval(AT_EXECFN);
  for (const char *at = name; *at; at++)
    name = *at == '/' ? at + 1 : name;
  copy_text(copy_number(copy_text(copy_text(d->name, 256, name), 2, "."), SYS(getpid, 0)), 8, ".sancov");
  long fd = SYS(open, d->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0660);
  print_text(fd < 0 ? "SanitizerCoverage: cannot write " : "SanitizerCoverage: ");
  print_text((char *)d->path);
  return fd;
}

static int dump_module(struct dl_phdr_info *info, size_t size, void *argument) {
  (void)size;
  struct coverage_dump *d = argument;
  struct range code = {~0ul, 0};
  for (const ElfW(Phdr) *p = info->dlpi_phdr; p < info->dlpi_phdr + info->dlpi_phnum; p++)
    if (p->p_type == PT_LOAD)
      code = (struct range){smaller(code.begin, p->p_vaddr), larger(code.end, p->p_vaddr + p->p_memsz)};
  u64 words[512] = {SANCOV_MAGIC};
  uptr used = 1, total = 0;
  long fd = -1;
  for (const uptr *pc = d->pcs; pc < d->pcs + d->count; pc++) {
    uptr offset = *pc - 1 - info->dlpi_addr;
    if (!*pc || !holds(code, offset))
      continue;
    if (!total++)
      fd = open_sancov(d, info->dlpi_name);
    words[used++] = offset;
    if (used == COUNT_OF(words))
      SYS(write, fd, words, sizeof words), used = 0;
  }
  if (!total)
    return 0;
  SYS(write, fd, words, used * sizeof *words);
  SYS(close, fd);
  u8 line[48];
  copy_text(copy_number(copy_text(line, 3, ": "), total), 16, " PCs written\n");
  print_text(fd < 0 ? ": check coverage_dir in ASAN_OPTIONS\n" : (char *)line);
  return 0;
}

EXPORT void __sanitizer_dump_coverage(const uptr *pcs, uptr count) {
  if (!count || !can_ask())
    return;
  struct coverage_dump d = {pcs, count};
  ask_for_option("coverage_dir", d.path, sizeof d.path - 512);
  d.name = copy_text(d.path + text_size((char *)d.path), 3, *d.path ? "/" : "./");
  dl_iterate_phdr(dump_module, &d);
}

static void dump_guards(void) { __sanitizer_dump_coverage(guard_pcs, guard_count); }

EXPORT void __sanitizer_cov_dump(void) { dump_guards(); }
EXPORT void __sanitizer_cov_reset(void) { set_bytes(guard_pcs, 0, guard_count * sizeof *guard_pcs); }
