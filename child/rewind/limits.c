// Resource limits. A hard one that has been lowered cannot be raised again, so that is only pretended.
#include "child/rewind/files.h"
#include "child/rewind/process.h"

#include <errno.h>
#include <time.h>

static NOT_REWOUND struct limits {
  u32 changed;
  struct rlimit before[RLIM_NLIMITS];
} *limits;

// The limits that the program believes it has.
static u32 pretended_set;
static struct rlimit pretended[RLIM_NLIMITS];

void limits_snapshot(void) {
  if (!limits)
    limits = reserve_not_rewound(sizeof *limits);
  limits->changed = 0;
}

static long change_limit(u32 resource, struct rlimit wanted, struct rlimit real, struct rlimit seen) {
  if (wanted.rlim_cur > wanted.rlim_max)
    return -EINVAL;
  if (wanted.rlim_max > seen.rlim_max && seen.rlim_max != real.rlim_max)
    return CANNOT_UNDO(GIVE_UP_LIMITS);
  // The input file must not be made under the program's limits.
  memory_file_make_real();
  struct rlimit given = {wanted.rlim_cur, wanted.rlim_max > real.rlim_max ? wanted.rlim_max : real.rlim_max};
  if (resource == RLIMIT_CPU && given.rlim_cur < given.rlim_max) { // earlier inputs have used some
    struct timespec used = {0};
    SYS(clock_gettime, CLOCK_PROCESS_CPUTIME_ID, &used);
    given.rlim_cur += smaller(used.tv_sec + 1, given.rlim_max - given.rlim_cur);
  }
  long result = SYS(prlimit64, 0, resource, &given, 0);
  if (result < 0)
    return result;
  if (!(limits->changed >> resource & 1))
    limits->before[resource] = real;
  limits->changed |= 1u << resource;
  pretended_set |= 1u << resource;
  pretended[resource] = wanted;
  return 0;
}

struct limit_call limit_call_of(const struct call *c) {
  const long *a = c->arguments;
  if (c->number == SYS_prlimit64)
    return (struct limit_call){(int)a[0], a[1], (void *)a[2], (void *)a[3]};
  return (struct limit_call){0, a[0], c->number == SYS_setrlimit ? (void *)a[1] : 0,
                             c->number == SYS_getrlimit ? (void *)a[1] : 0};
}

long limits_call(const struct call *c) {
  struct limit_call l = limit_call_of(c);
  bool is_pretended = l.resource < RLIM_NLIMITS && (pretended_set >> l.resource & 1);
  if ((!l.wanted && !is_pretended) || l.resource >= RLIM_NLIMITS || (l.pid && l.pid != SYS(getpid, 0)))
    return perform(c);
  if ((l.wanted && !readable((uptr)l.wanted)) || (l.old && !readable((uptr)l.old)))
    return -EFAULT;
  struct rlimit real = {0};
  SYS(prlimit64, 0, l.resource, 0, &real);
  struct rlimit seen = is_pretended ? pretended[l.resource] : real;
  long result = l.wanted ? change_limit(l.resource, *l.wanted, real, seen) : 0;
  // The older call has words where the newer has 64 bits.
  if (result == 0 && l.old && c->number == SYS_getrlimit)
    copy_bytes(l.old, (uptr[]){(uptr)seen.rlim_cur, (uptr)seen.rlim_max}, 2 * sizeof(uptr));
  else if (result == 0 && l.old)
    *l.old = seen;
  return result;
}

void limits_make_real(void) {
  for (u32 left = pretended_set & ~(1u << RLIMIT_CPU); left; left &= left - 1)
    SYS(prlimit64, 0, __builtin_ctz(left), &pretended[__builtin_ctz(left)], 0);
}

void limits_undo(void) {
  for (; limits->changed; limits->changed &= limits->changed - 1)
    SYS(prlimit64, 0, __builtin_ctz(limits->changed), &limits->before[__builtin_ctz(limits->changed)], 0);
}
