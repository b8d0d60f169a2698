// Looks at its own process in the way that its argument names. It prints "ok" if all is as in an ordinary program.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/wait.h>
#include <unistd.h>

extern void *__libc_stack_end;
int library_finds_its_data(void);

static char self[PATH_MAX];
static volatile size_t room = sizeof self - 1;
static char *constructor_frame;
static pthread_t main_thread;

__attribute__((constructor)) static void note_frame(void) { constructor_frame = __builtin_frame_address(0); }

static int data_beside(const char *path) {
  char data[PATH_MAX + 16];
  if (!path || access(path, X_OK))
    return 0;
  return access(strcat(dirname(strcpy(data, path)), "/table.dat"), R_OK) == 0;
}

static int just_above(void *address, void *frame) { return (size_t)((char *)address - (char *)frame) < 1 << 20; }

static void *main_stack_holds(void *frame) {
  pthread_attr_t attributes;
  void *bottom;
  size_t size;
  if (pthread_getattr_np(main_thread, &attributes) || pthread_attr_getstack(&attributes, &bottom, &size))
    return 0;
  return (size_t)((char *)frame - (char *)bottom) < size ? frame : 0;
}

static int stack_is_one(char **argv) {
  char *frame = __builtin_frame_address(0);
  pthread_t other;
  void *seen = 0;
  main_thread = pthread_self();
  pthread_create(&other, 0, main_stack_holds, frame);
  pthread_join(other, &seen);
  return seen && main_stack_holds(frame) && just_above(__libc_stack_end, frame) && just_above(argv, frame) &&
         just_above(environ, frame) && just_above(constructor_frame + 4096, frame);
}

static int vector_follows(char **envp, int fuzzed) { // a fuzzer sets LD_BIND_NOW itself
  for (; *envp; envp++)
    if (!strncmp(*envp, "__SANSHIFT", 10) || (!fuzzed && !strncmp(*envp, "LD_BIND_NOW", 11)))
      return 0;
  for (Elf64_auxv_t *entry = (Elf64_auxv_t *)(envp + 1); entry->a_type != AT_NULL; entry++)
    if (entry->a_type == AT_PAGESZ)
      return entry->a_un.a_val == 4096;
  return 0;
}

// Returns only if a child was started.
static int start_again(const char *how, char **argv) {
  char *again[] = {argv[0], "child", 0}, *bare[] = {0};
  int pid = 0, status = 0;
  usleep(4000); // long enough to be worth a late snapshot
  readlink("/proc/self/exe", self, room);
  if (!strcmp(how, "execv"))
    execv("/proc/self/exe", again);
  else if (!strcmp(how, "execle"))
    execle(self, argv[0], "child", NULL, bare);
  else if (!strcmp(how, "execlp"))
    execlp(argv[0], argv[0], "child", NULL);
  else if (!strcmp(how, "spawn"))
    posix_spawn(&pid, self, 0, 0, again, environ);
  else if (!strcmp(how, "vfork") && !(pid = vfork()))
    _exit(execve(self, again, environ));
  if (pid <= 0 || waitpid(pid, &status, 0) != pid)
    return 100;
  return WIFEXITED(status) ? WEXITSTATUS(status) : 101;
}

static int child(void) {
  volatile char *block = malloc(4);
  int first = getchar();
  if (first == 'X')
    block[4] = 1;
  if (first == 'p')
    block[0] = 1;
  return puts("ok") < 0;
}

int main(int argc, char **argv, char **envp) {
  const char *how = argv[1];
  char link[64];
  int ok = 0;
  sprintf(link, "/proc/%d/exe", getpid());
  if (!strcmp(how, "readlink"))
    ok = readlink("/proc/self/exe", self, room) > 0 && data_beside(self);
  else if (!strcmp(how, "readlinkat"))
    ok = readlinkat(AT_FDCWD, link, self, room) > 0 && data_beside(self);
  else if (!strcmp(how, "realpath"))
    ok = data_beside(realpath("/proc/self/exe", self)) && data_beside(canonicalize_file_name(link));
  else if (!strcmp(how, "execfn"))
    ok = data_beside((char *)getauxval(AT_EXECFN));
  else if (!strcmp(how, "origin"))
    ok = dlopen("$ORIGIN/plugins/first.so", RTLD_NOW) && dlopen("second.so", RTLD_NOW);
  else if (!strcmp(how, "dladdr"))
    ok = library_finds_its_data();
  else if (!strcmp(how, "vector"))
    ok = vector_follows(envp, argc > 2);
  else if (!strcmp(how, "stack"))
    ok = stack_is_one(argv);
  else if (!strcmp(how, "execstack"))
    ok = dlopen("execstack.so", RTLD_NOW) != 0;
  else
    return strcmp(how, "child") ? start_again(how, argv) : child();
  return puts(ok ? "ok" : "not as in an ordinary program") < 0 || !ok;
}
