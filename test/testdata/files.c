// Does to files what its input says, one line at a time: an operation, and one or two paths. The first line is a name.
// It prints that name, the result of each operation, and a digest of the working folder before and after.
// The variable START_UP holds lines to run before the snapshot.
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

static char out[1 << 14];
static int held = -1;
static char *mapped;

static unsigned digest(unsigned hash, const void *bytes, long size) {
  for (long i = 0; i < size; i++)
    hash = hash * 31 + ((const unsigned char *)bytes)[i];
  return hash;
}

// The sum does not depend on the order of a folder. A time counts only as old or new, and not for the working folder,
// in which afl-showmap keeps a file.
static unsigned survey(const char *path) {
  char text[4096];
  struct stat s;
  if (lstat(path, &s))
    return errno;
  unsigned hash = digest(s.st_mode, path, strlen(path)), is_new = (s.st_mtime > 1500000000) & !!path[1];
  hash = digest(hash, text, lgetxattr(path, "user.mark", text, sizeof text));
  if (S_ISLNK(s.st_mode))
    return digest(hash, text, readlink(path, text, sizeof text));
  if (S_ISREG(s.st_mode)) {
    int fd = open(path, O_RDONLY);
    hash = digest(hash + s.st_size, text, read(fd, text, sizeof text));
    close(fd);
    is_new |= fd < 0 || (s.st_size && *text == 'M'); // whether a mapping moves the time is up to the file system
  }
  hash += is_new;
  struct dirent **all;
  for (int i = S_ISDIR(s.st_mode) ? scandir(path, &all, 0, alphasort) : 0; i-- > 0;)
    if (all[i]->d_name[0] != '.' && snprintf(text, sizeof text, "%s/%s", path, all[i]->d_name) < 200)
      hash += survey(text);
  return hash;
}

static unsigned survey_all(void) {
  char text[64];
  return digest(digest(survey("."), text, pread(held, text, sizeof text, 0)), mapped, mapped ? 4 : 0);
}

static long put(const char *path, int flags, const char *text) {
  int fd = open(path, flags, 0644);
  return fd < 0 ? -1 : write(fd, text, strlen(text)) < 0 ? -1 : close(fd);
}

static char *map(const char *path) {
  struct stat s;
  int fd = open(path, O_RDWR);
  char *at = fd < 0 || fstat(fd, &s) || !s.st_size ? MAP_FAILED : mmap(0, 4, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  close(fd);
  return at == MAP_FAILED ? 0 : at;
}

static long remove_all(const char *path) {
  char below[4096];
  struct dirent **all;
  if (!unlink(path))
    return 0;
  for (int i = scandir(path, &all, 0, alphasort); i-- > 0;)
    if (all[i]->d_name[0] != '.' && snprintf(below, sizeof below, "%s/%s", path, all[i]->d_name) < 200)
      remove_all(below);
  return rmdir(path);
}

static long act(const char *what, const char *a, const char *b) {
#define IS(name) !strcmp(what, name)
  errno = 0;
  if (IS("write")) return put(a, O_WRONLY | O_CREAT | O_TRUNC, b);
  if (IS("append")) return put(a, O_WRONLY | O_APPEND, b);
  if (IS("make")) return put(a, O_WRONLY | O_CREAT | O_EXCL, b);
  if (IS("mkdir")) return mkdir(a, 0755);
  if (IS("unlink")) return unlink(a);
  if (IS("rmdir")) return rmdir(a);
  if (IS("clear")) return remove_all(a);
  if (IS("rename")) return rename(a, b);
  if (IS("link")) return link(a, b);
  if (IS("symlink")) return symlink(b, a);
  if (IS("fifo")) return mkfifo(a, 0600);
  if (IS("truncate")) return truncate(a, 2);
  if (IS("lock")) return chmod(a, 0);
  if (IS("chmod")) return chmod(a, 0750);
  if (IS("touch")) return utimensat(AT_FDCWD, a, 0, 0);
  if (IS("mark")) return setxattr(a, "user.mark", b, strlen(b), 0);
  if (IS("fchmod")) return fchmod(open(a, O_RDONLY | O_NONBLOCK), 0700);
  if (IS("look")) return survey(a) == ENOENT ? -1 : 0;
  if (IS("hold")) return (held = open(a, O_RDWR | O_CREAT, 0644)) < 0 ? -1 : 0;
  if (IS("held")) return pwrite(held, a, strlen(a), 1);
  if (IS("keep")) return (mapped = map(a)) ? 0 : -1;
  if (IS("kept")) return mapped ? (mapped[0] = a[0], 0) : -1;
  if (IS("tmpfile")) return tmpfile() ? 0 : -1;
  if (IS("map")) { // a page that has been read takes no further fault, and so the file's times stay
    volatile char *at = map(a);
    return at ? ((void)at[0], at[0] = 'M', munmap((void *)at, 4)) : -1;
  }
  if (IS("bind")) {
    struct sockaddr_un address = {AF_UNIX};
    strcpy(address.sun_path, a);
    return bind(socket(AF_UNIX, SOCK_STREAM, 0), (void *)&address, sizeof address);
  }
  if (IS("fork")) {
    int status = 0;
    if (!fork())
      _exit(put(a, O_WRONLY | O_CREAT | O_APPEND, b) < 0);
    return wait(&status), errno = 0, status;
  }
  if (IS("shell")) {
    char line[512];
    snprintf(line, sizeof line, "exec 2>/dev/null; echo %s >>%s", b, a);
    return system(line) ? (errno = 0, -1) : 0;
  }
  if (IS("fill")) {
    static char block[1 << 16];
    long total = 0;
    for (int fd = open(a, O_WRONLY | O_CREAT, 0644), got; total < 1 << 26 && (got = write(fd, block, sizeof block)) > 0;)
      total += got;
    return total >> 20;
  }
  if (IS("overflow") || (IS("trip") && !mkdir("made", 0700) && !unlink("other"))) {
    char *volatile field = malloc(4);
    field[4] = 1;
  }
  return 0;
}

// After a line that begins with "!" has failed, no other runs.
static void run(char *lines) {
  for (char *line; (line = strsep(&lines, "\n"));) {
    char what[32], a[256] = "", b[256] = "";
    if (sscanf(line, "%31s %255s %255s", what, a, b) < 1)
      continue;
    long result = act(what + (*what == '!'), a, b);
    sprintf(out + strlen(out), " %s=%ld", what, result < 0 ? -errno : result);
    if (result < 0 && *what == '!')
      return;
  }
}

__attribute__((constructor)) static void start_up(void) {
  if (getenv("START_UP"))
    run(strdup(getenv("START_UP")));
  *out = 0;
}

static void take(char *text) {
  sprintf(out, "%.20s %x", strsep(&text, "\n"), survey_all());
  run(text);
  sprintf(out + strlen(out), " %x\n", survey_all());
  write(1, out, strlen(out));
}

static char text[4096];

#ifdef HARNESS
int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  snprintf(text, sizeof text, "%.*s", (int)size, data);
  take(text);
  return 0;
}
#else
int main(int argc, char **argv) {
  read(argc > 1 ? open(argv[1], O_RDONLY) : 0, text, sizeof text - 1);
  take(text);
  if (argc > 1 && strstr(out, "spoil")) // as gunzip does to its input
    unlink(argv[1]), mkdir(argv[1], 0700);
}
#endif
