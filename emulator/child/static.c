// Starts a static program. QEMU runs an empty dynamic one, which preloads us, and we load the other as the kernel
// would. The snapshot lies before its first instruction, so its libc starts anew for each input, whichever that is.
#include "emulator/child/guest.h"

#ifdef STATIC_GUEST
#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>

#define MAX_SEGMENTS 64

static ElfW(Ehdr) header;
static ElfW(Phdr) segments[MAX_SEGMENTS];
static uptr bias, loaded_segments;

static ElfW(auxv_t) inherited[] = {{AT_PAGESZ}, {AT_HWCAP}, {AT_HWCAP2}, {AT_CLKTCK}, {AT_PLATFORM}, {AT_RANDOM},
                                   {AT_UID},    {AT_EUID},  {AT_GID},    {AT_EGID},   {AT_SECURE}};

// These two replace those of the launcher's libc, which would reach into the static program's thread-local storage once
// that has started.
int *__errno_location(void) {
  static int error;
  return &error;
}

int dl_iterate_phdr(int (*visit)(struct dl_phdr_info *, size_t, void *), void *argument) {
  struct dl_phdr_info info = {bias, "", segments, header.e_phnum};
  return visit(&info, sizeof info, argument);
}

static bool load_segment(long fd, const ElfW(Phdr) * p) {
  uptr begin = round_down(bias + p->p_vaddr, PAGE), filled = bias + p->p_vaddr + p->p_filesz;
  uptr end = round_up(bias + p->p_vaddr + p->p_memsz, PAGE), mapped = p->p_filesz ? round_up(filled, PAGE) : begin;
  int protection = PROT_READ | (p->p_flags & PF_W ? PROT_WRITE : 0) | (p->p_flags & PF_X ? PROT_EXEC : 0);
  if (header.e_phoff - p->p_offset < p->p_filesz)
    loaded_segments = bias + p->p_vaddr + header.e_phoff - p->p_offset;
  if (mapped > begin && mmap((void *)begin, mapped - begin, protection, MAP_PRIVATE | MAP_FIXED, (int)fd,
                             (off_t)round_down(p->p_offset, PAGE)) == MAP_FAILED)
    return false;
  if (p->p_memsz > p->p_filesz && mapped > filled && (protection & PROT_WRITE))
    set_bytes((void *)filled, 0, mapped - filled);
  return end == mapped || SYS(mprotect, mapped, end - mapped, protection) == 0;
}

uptr static_load(void) {
  long fd = SYS(open, block->guest.path, O_RDONLY | O_CLOEXEC);
  bool loaded = SYS(read, fd, &header, sizeof header) == sizeof header && header.e_phnum <= MAX_SEGMENTS &&
                SYS(pread64, fd, segments, sizeof segments, OFFSET_ARGUMENTS(header.e_phoff)) > 0;
  bias = header.e_type == ET_DYN ? STATIC_BIAS : 0;
  struct range whole = {~0ul, 0};
  for (const ElfW(Phdr) *p = segments; loaded && p < segments + header.e_phnum; p++)
    if (p->p_type == PT_LOAD)
      whole = (struct range){smaller(whole.begin, round_down(bias + p->p_vaddr, PAGE)),
                             larger(whole.end, bias + p->p_vaddr + p->p_memsz)};
  loaded = loaded && (uptr)SYS(mmap, whole.begin, whole.end - whole.begin, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
                               0) == whole.begin;
  for (const ElfW(Phdr) *p = segments; loaded && p < segments + header.e_phnum; p++)
    loaded = p->p_type != PT_LOAD || load_segment(fd, p);
  if (!loaded)
    fail("cannot load the static program at its addresses: use a dynamically linked build");
  SYS(close, fd);
  for (uptr i = 0; i < COUNT_OF(inherited); i++)
    inherited[i].a_un.a_val = getauxval(inherited[i].a_type);
  return bias;
}

static uptr *add_entry(uptr *at, uptr type, uptr value) {
  at[0] = type, at[1] = value;
  return at + 2;
}

int static_main(int argc, char **argv, char **envp) {
  static_pid = SYS(getpid, 0);
  uptr variables = list_length(envp);
  uptr room[argc + variables + 2 * COUNT_OF(inherited) + 24], *stack = (uptr *)round_up((uptr)room, 16), *at = stack;
  *at++ = argc;
  for (int i = 0; i <= argc; i++)
    *at++ = (uptr)argv[i];
  for (uptr i = 0; i <= variables; i++)
    *at++ = (uptr)envp[i];
  for (uptr i = 0; i < COUNT_OF(inherited); i++)
    at = add_entry(at, inherited[i].a_type, inherited[i].a_un.a_val);
  at = add_entry(add_entry(at, AT_PHDR, loaded_segments), AT_PHNUM, header.e_phnum);
  at = add_entry(add_entry(at, AT_PHENT, sizeof *segments), AT_ENTRY, bias + header.e_entry);
  add_entry(add_entry(at, AT_EXECFN, (uptr)argv[0]), AT_NULL, 0);
  enter_program(bias + header.e_entry, stack);
}
#endif
