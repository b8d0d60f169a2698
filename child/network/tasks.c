// What /proc says of the input's threads, in the main process and in all that descend from it.
#include "child/network/network.h"

#include <fcntl.h>

#define MAX_SURVEYED_PROCESSES 256
#define TASK_PATH_SIZE 96

// It is open only once the program has changed its root.
static int proc_folder = AT_FDCWD;

static int network_chroot(const char *path) {
  int folder = proc_folder == AT_FDCWD ? (int)CALL(openat, AT_FDCWD, PROC_FOLDER, O_PATH | O_CLOEXEC) : -1;
  if (folder >= 0)
    proc_folder = descriptor_keep(folder);
  return (int)CALL(chroot, path);
}

const struct redirect task_redirects[] = {REDIRECT(chroot), {0}};

// Without a file's name, this opens the list of all threads in the task's process.
static long open_of_task(int task, const char *name) {
  u8 path[TASK_PATH_SIZE], *end = copy_text(path, 16, proc_folder == AT_FDCWD ? "/proc/" : "");
  end = copy_text(copy_number(end, task), 8, "/task/");
  if (name)
    copy_text(copy_number(end, task), 16, name);
  return SYS(openat, proc_folder, path, O_RDONLY | O_CLOEXEC);
}

static bool read_about_task(int task, const char *name, char *text, uptr capacity) {
  long fd = open_of_task(task, name), size = 0;
  for (long got; fd >= 0 && (got = SYS(read, fd, text + size, capacity - 1 - size)) > 0;)
    size += got;
  if (fd >= 0)
    SYS(close, fd);
  text[size] = 0;
  return size;
}

uptr descriptor_table_size(void) {
  char text[KIB(4)];
  int size;
  read_about_task((int)SYS(gettid, 0), "/status", text, sizeof text);
  parse_number(text_after(text, "\nFDSize:\t"), &size);
  return size;
}

// A call that changes a file sleeps until the parent has looked at it.
static bool is_held_by_parent(int task, const char *status) {
  char place[64];
  return starts_with(text_after(status, "\nSeccomp:\t"), "2") && read_about_task(task, "/wchan", place, sizeof place) &&
         *text_after(place, "seccomp");
}

// A thread's count of switches moves whenever it has run and gone back to sleep.
static enum task_state read_task_state(int task, u64 *switches) {
  char text[KIB(4)];
  if (!read_about_task(task, "/status", text, sizeof text))
    return TASK_IS_GONE;
  int count;
  parse_number(text_after(text, "\nvoluntary_ctxt_switches:\t"), &count);
  *switches = (u32)count;
  char state = *text_after(text, "\nState:\t");
  if (state == 'Z' || state == 'X')
    return TASK_IS_GONE;
  return state == 'R' || state == 'D' || is_held_by_parent(task, text) ? TASK_RUNS : TASK_SLEEPS;
}

enum task_state state_of_task(int task) { return read_task_state(task, &(u64){0}); }

struct walk {
  struct survey survey;
  int own_pid;
  uptr count;
  int processes[MAX_SURVEYED_PROCESSES];
};

static void add_process(struct walk *walk, int pid) {
  for (uptr i = 0; i < walk->count; i++)
    if (walk->processes[i] == pid)
      return;
  if (walk->count == MAX_SURVEYED_PROCESSES)
    fail("has more than 256 processes at once: configure it with fewer");
  walk->processes[walk->count++] = pid;
}

static void add_children(struct walk *walk, int thread) {
  char text[MAX_SURVEYED_PROCESSES * 8];
  read_about_task(thread, "/children", text, sizeof text);
  int child;
  for (const char *at = text; *at; add_process(walk, child))
    at = parse_number(at, &child);
}

static bool is_in_nanosleep(int thread) {
  char text[16];
  int call;
  read_about_task(thread, "/syscall", text, sizeof text);
  parse_number(text, &call);
  return call == SYS_nanosleep || call == SYS_clock_nanosleep;
}

static void look_at_thread(struct walk *walk, int pid, int thread) {
  if (net->has_forked)
    add_children(walk, thread);
  EACH_WAITER(w) {
    if (w->thread == thread)
      return;
  }
  u64 switches = 0;
  enum task_state state = read_task_state(thread, &switches);
  walk->survey.is_busy |= state == TASK_RUNS;
  walk->survey.has_foreign_nap |= state == TASK_SLEEPS && pid != walk->own_pid && is_in_nanosleep(thread);
  // A sum, because the order of the processes depends on who asks.
  walk->survey.signature += ((u64)thread << 32) * (switches + state + 1) + switches + 1;
}

static void look_at_process(struct walk *walk, int pid) {
  u64 buffer[128] = {0};
  long fd = open_of_task(pid, 0);
  if (fd < 0 && pid == walk->own_pid)
    fail("cannot tell from /proc whether the server is idle: mount it, and turn off the server's own namespaces");
  for (long size; fd >= 0 && (size = SYS(getdents64, fd, buffer, sizeof buffer)) > 0;) {
    for (u8 *at = (u8 *)buffer; at < (u8 *)buffer + size; at += ((struct folder_entry *)at)->size) {
      int thread;
      parse_number(((struct folder_entry *)at)->name, &thread);
      if (thread && !walk->survey.is_busy)
        look_at_thread(walk, pid, thread);
    }
  }
  if (fd >= 0)
    SYS(close, fd);
}

struct survey survey_tasks(void) {
  struct walk walk = {.own_pid = (int)SYS(getpid, 0)};
  add_process(&walk, walk.own_pid);
  if (has_subprocesses())
    add_process(&walk, net->reaper);
  for (uptr i = 0; i < walk.count && !walk.survey.is_busy; i++)
    look_at_process(&walk, walk.processes[i]);
  return walk.survey;
}
