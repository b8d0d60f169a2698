// Sends each system call of a rewinding child to the part that can undo it. calls.def says which that is.
#include "child/rewind/files.h"
#include "child/rewind/memory.h"
#include "child/rewind/process.h"
#include "child/rewind/start_up.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>

#define AS(effect, name, ...) [SYS_##name] = (effect) | (__VA_ARGS__ + 0),
#define H(...) AS(HARMLESS, __VA_ARGS__)
#define D(...) AS(ON_DESCRIPTOR, __VA_ARGS__)
#define F(...) AS(ON_FILES, __VA_ARGS__)
#define O(...) AS(OPENS, __VA_ARGS__)
static const u16 call_traits[] = {
#include "child/rewind/calls.def"
};

// The commands of membarrier that are no registration, which could not be taken back.
#define BARRIER_COMMANDS (1 | 2 | 8 | 32 | 128 | 512)

u32 traits_of(const struct call *c) { return (uptr)c->number < COUNT_OF(call_traits) ? call_traits[c->number] : 0; }

bool ioctl_only_asks(u32 request) {
  // A terminal's newer requests, such as the one behind isatty since glibc 2.42, say themselves that they only read.
  return request == TCGETS || request == TIOCGWINSZ || request == FIONREAD || request == TIOCGPGRP ||
         request == SIOCGIFNAME || request == SIOCGIFCONF || request == SIOCGIFFLAGS || request == SIOCGIFADDR ||
         request == SIOCGIFMTU || request == SIOCGIFINDEX ||
         (_IOC_TYPE(request) == _IOC_TYPE(TCGETS) && _IOC_DIR(request) == _IOC_READ);
}

// Many programs drop privileges that they do not have. Such a setuid changes nothing, and needs no undoing.
static bool keeps_identity(const struct call *c) {
  long n = c->number;
  u32 own[3] = {0};
  raw_syscall(n == SYS_setuid || n == SYS_setreuid || n == SYS_setresuid ? SYS_getresuid : SYS_getresgid, (long)&own[0],
              (long)&own[1], (long)&own[2], 0, 0, 0);
  int count = n == SYS_setuid || n == SYS_setgid ? 1 : n == SYS_setreuid || n == SYS_setregid ? 2 : 3;
  while (count && ((u32)c->arguments[count - 1] == own[0] || (int)c->arguments[count - 1] == -1))
    count--;
  return !count && own[0] == own[1] && own[0] == own[2];
}

// Some calls are harmless or not, depending on their arguments. What an input's own thread does to itself ends with it.
enum effect effect_of(const struct call *c) {
  const long *a = c->arguments;
  switch (c->number) {
  case SYS_set_tid_address:
  case SET_THREAD_POINTER:
    return host.restarts_libc ? HARMLESS : UNKNOWN;
  case SYS_clone3:
    return host.follows_spawns ? ABSENT : SPAWNS;
  case SYS_prctl:
    if (a[0] == PR_SET_NAME || a[0] == PR_SET_DUMPABLE)
      return PROCESS;
    return a[0] == PR_GET_NAME || a[0] == PR_GET_DUMPABLE || a[0] == PR_CAPBSET_READ ? HARMLESS : UNKNOWN;
  case SYS_setuid:
  case SYS_setgid:
  case SYS_setreuid:
  case SYS_setregid:
  case SYS_setresuid:
  case SYS_setresgid:
    return keeps_identity(c) ? HARMLESS : UNKNOWN;
  case SYS_set_robust_list:
  case SYS_rseq:
    return thread_is_leader() && !host.restarts_libc ? UNKNOWN : HARMLESS;
  case SYS_membarrier:
    return a[0] & ~BARRIER_COMMANDS ? UNKNOWN : HARMLESS;
  case SYS_sched_setaffinity:
  case SYS_sched_setscheduler:
  case SYS_sched_setparam:
    return thread_outlives_input((int)a[0]) ? UNKNOWN : HARMLESS;
  case SYS_signalfd4:
    return (int)a[0] == -1 ? OPENS : descriptor_is_inherited((int)a[0]) ? UNKNOWN : ON_DESCRIPTOR;
  case SYS_flock:
    return descriptor_is_inherited((int)a[0]) ? DESCRIPTORS : ON_DESCRIPTOR;
  case SYS_ioctl:
    return ioctl_only_asks(a[1]) || !descriptor_is_inherited((int)a[0]) ? ON_DESCRIPTOR : UNKNOWN;
  default:
    return traits_of(c) & EFFECT_BITS;
  }
}

// Such are TIOCGPTPEER and SO_PEERPIDFD, and each kernel adds more.
static bool may_open_unasked(const struct call *c) {
  return c->number == SYS_getsockopt || (c->number == SYS_ioctl && !ioctl_only_asks(c->arguments[1]));
}

static long on_descriptor(const struct call *c) {
  int fd = (int)c->arguments[0];
  if (c->number == SYS_write && descriptor_is_null(fd) && !host.restarts_libc)
    return c->arguments[2];
  if (memory_file_owns(fd))
    memory_file_make_real();
  if (!descriptor_exists(fd))
    return -EBADF;
  return c->number == SYS_getdents64 ? list_folder(c) : may_open_unasked(c) ? perform_opening(c) : perform_waiting(c);
}

static bool asks_for_thread(const struct call *c) {
  u64 flags = c->number == SYS_clone3 ? *(const u64 *)c->arguments[0] : c->number == SYS_clone ? c->arguments[0] : 0;
  return flags & CLONE_THREAD;
}

static long dispatch(const struct call *c) {
  long result = memory_file_call(c);
  if (result != NOT_MINE)
    return result;
  enum effect effect = effect_of(c);
  if (!channels_can_undo(c, effect))
    return CANNOT_UNDO(GIVE_UP_DESCRIPTORS);
  switch (effect) {
  case HARMLESS:
    result = perform_waiting(c);
    // A thread may have been frozen just before it registered, and the kernel remembers the last input's.
    return c->number == SYS_rseq && result == -EBUSY ? 0 : result;
  case ABSENT:
    return -ENOSYS;
  case ON_DESCRIPTOR:
    return on_descriptor(c);
  case ON_FILES: {
    // This is how libc spells fstat.
    const char *path = (const char *)c->arguments[1];
    if (c->number == SYS_newfstatat && (int)c->arguments[0] >= 0 && path && !*path)
      return on_descriptor(c);
    memory_file_make_real();
    return process_wait(c);
  }
  case OPENS:
    memory_file_make_real();
    return lowest_free_descriptor(0) < 0 ? CANNOT_UNDO(GIVE_UP_DESCRIPTORS) : descriptor_opened(perform_waiting(c));
  case DESCRIPTORS:
    return descriptors_call(c);
  case MEMORY:
    return journal_call(c);
  case PROCESS:
    return process_call(c);
  case CPU_TIME:
    return cpu_time_call(c);
  case LIMITS:
    return limits_call(c);
  case SPAWNS:
    return CANNOT_UNDO(asks_for_thread(c) ? GIVE_UP_THREADS : GIVE_UP_FORK);
  case UNKNOWN:
    break;
  }
  return CANNOT_UNDO(GIVE_UP_SYSTEM_CALL);
}

void stop_rewinding_for(const struct call *c, long result) {
  block->run.give_up_call = c->number;
  stop_rewinding(CANNOT_UNDO(0) - result);
}

// It returns only if that cannot be done.
static long end_input_or_thread(const struct call *c) {
  if (!threads_exist())
    rewind_at_exit((int)c->arguments[0]);
  if (c->number == SYS_exit)
    return thread_exit((int)c->arguments[0]);
  threads_end((int)c->arguments[0]);
  return CANNOT_UNDO(GIVE_UP_THREADS);
}

// Handles a call in a child that has given up. A patched site has no unwind information, so a thread that blocked
// there could not be cancelled. We therefore still make the call here.
static bool pass_call(struct call *c) {
  if (!host.follows_spawns || c->number == SYS_clone3)
    return false;
  c->number = c->number == SYS_rt_sigaction ? process_set_action(c) : perform(c);
  return true;
}

__attribute__((used)) bool handle_call(struct call *c) {
  // A call that spawns needs all registers. So the stub makes it itself, which traps, and spawn_from takes it from
  // there.
  if (host.follows_spawns && (child_shares_memory || is_spawning(c->number)))
    return false;
  if (!trap_is_armed())
    return pass_call(c);
  bool taken = calls_lock();
  if (trap_is_armed() && start_up_ends_at(c))
    taken = calls_lock();
  long result = CANNOT_UNDO(GIVE_UP_NONE);
  if (trap_is_armed()) {
    result =
        c->number == SYS_exit_group || c->number == SYS_exit ? end_input_or_thread(c) : changes_around(c, dispatch);
    draws_note(c, result);
    if (cannot_undo(result))
      stop_rewinding_for(c, result);
  }
  calls_unlock(taken);
  if (cannot_undo(result))
    return pass_call(c);
  c->number = result;
  return true;
}
