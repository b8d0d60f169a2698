// Each input names a kind of state. The program prints how it finds that state,
// and then spoils it. So every run prints the same only if it starts afresh.
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <iconv.h>
#include <locale.h>
#include <pthread.h>
#include <sanitizer/asan_interface.h>
#ifndef __clang__ // a build without source has no such interface
#define __asan_address_is_poisoned(address) 0
#endif
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/times.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define GUARD_INSTALL 102

static char **arguments;
static FILE *input;

// Made before main, and so before the snapshot.
static char *early_block, *early_huge, *early_page, *early_reserved, *early_guarded, *early_wiped;
static int early_file;
__attribute__((constructor)) static void early(void) {
  early_block = strdup("early");
  early_huge = calloc(1, 1 << 20);
  early_page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  early_reserved = mmap(NULL, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  early_guarded = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(early_guarded, 4096, GUARD_INSTALL);
  early_wiped = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(early_wiped, 4096, MADV_WIPEONFORK);
  early_wiped[0] = 1;
  // With glibc 2.41 this fills the vDSO's state, which is wiped in the same way.
  getrandom(&(long){0}, sizeof(long), 0);
  if (getenv("LIMITS_CPU"))
    setrlimit(RLIMIT_CPU, &(struct rlimit){2, 2});
  sigset_t blocked;
  sigemptyset(&blocked);
  if (getenv("BLOCKS_SIGPIPE"))
    sigaddset(&blocked, SIGPIPE);
  sigprocmask(SIG_BLOCK, &blocked, NULL);
  early_file = open("/etc/passwd", O_RDONLY);
}

static int counter = 5;
static char large[8 << 20];
static __thread int per_thread = 7;
static const char constant[8192] __attribute__((aligned(4096))) = "constant";

static void globals(void) { printf("%d %d %d\n", counter++, large[5 << 20]++, per_thread++); }

static void libc(void) {
  printf("%d %d %s %s %d\n", optind, rand(), getenv("SPOILT") ?: "unset", arguments[1] + strlen(arguments[1]), fegetround());
  getopt(3, (char *[]){"", "-a", "-b", NULL}, "ab");
  setenv("SPOILT", "set", 1);
  arguments[1][0] = '?';
  setvbuf(stdout, NULL, _IONBF, 0);
  fesetround(FE_UPWARD);
}

static void locale(void) {
  printf("%s ", setlocale(LC_ALL, NULL));
  printf("%s %zu\n", setlocale(LC_ALL, "C.UTF-8"), mbstowcs(NULL, "\xc3\xa9", 0));
}

static void heap(void) {
  char *small = malloc(24), *medium = malloc(100000), *huge = malloc(3 << 20);
  printf("%s %d %d %d %d %ld\n", early_block, early_huge[9999]++, *(volatile char *)small, ((volatile char *)medium)[50000],
         ((volatile char *)huge)[2 << 20], medium - small);
  memset(small, 1, 24), memset(medium, 1, 100000), memset(huge, 1, 3 << 20);
  __asm__ volatile("" ::"r"(small), "r"(medium), "r"(huge) : "memory");
  early_block[0] = '?';
  free(early_block), free(early_huge), free(small);
}

static void grows(void) {
  volatile char *block = calloc(1, 3 << 20);
  for (size_t size = 3 << 20; size < 10 << 20; size = 2 * size + 1) {
    printf("%d%d%d ", block[0]++, block[size / 2]++, block[size - 1]++);
    block = realloc((char *)block, 2 * size + 1);
    if (block[size - 1] != 1 || !block[size / 2] || !block[0])
      exit(100);
  }
}

static void poison(void) {
  char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), *block = malloc(64);
  printf("%d %d %d %d\n", page[0], large[64], early_page[8], __asan_address_is_poisoned(block));
  ASAN_POISON_MEMORY_REGION(page, 4096);
  ASAN_POISON_MEMORY_REGION(large, 4096);
  ASAN_POISON_MEMORY_REGION(early_page, 4096);
  ASAN_POISON_MEMORY_REGION(block, 64);
}

static void mappings(void) {
  // The kernel starts the break anywhere in the first GiB after the program.
  char *fixed = mmap((void *)0x60000000, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
  char *moved = mremap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, early_file, 0), 4096, 8192, MREMAP_MAYMOVE);
  // QEMU keeps no room above the break, so there this may fail in any process. No branch may show whether it has.
  static char spare;
  char *places[] = {sbrk(4096), &spare}, *grown = places[places[0] == (char *)-1];
  printf("%p %d %c %d\n", fixed, fixed[0]++, moved[0], grown[0]++);
  munmap(fixed + 4096, 4096);
}

static void protection(void) {
  printf("%d %s %zd ", early_page[0]++, (char *)(volatile char *)constant, pread(early_file, early_reserved, 1, 0));
  mprotect(early_page, 4096, PROT_NONE);
  mprotect(early_reserved, 4096, PROT_READ | PROT_WRITE);
  printf("%d %d\n", early_reserved[0]++, *(volatile char *)constant);
  mprotect((void *)constant, 4096, PROT_READ | PROT_WRITE);
  *(volatile char *)constant = '?';
}

static void descriptors(void) {
  char first;
  int ends[2];
  printf("%zd %ld %d %d ", read(early_file, &first, 1), (long)lseek(early_file, 0, SEEK_CUR), fcntl(early_file, F_GETFD), fileno(input));
  printf("%d %d %d\n", open("/dev/null", O_RDONLY), pipe(ends) + ends[1], dup2(0, 50));
  fcntl(early_file, F_SETFD, FD_CLOEXEC);
}

static void closing(void) {
  printf("%d\n", fcntl(2, F_GETFD));
  fclose(stdout);
  for (int fd = 0; fd < 300; fd++)
    if (close(fd) == 0)
      counter++;
  exit(counter);
}

static void input_file(void) {
  struct stat status;
  stat(arguments[1], &status);
  const char *bytes = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, fileno(input), 0);
  printf("%ld %s %ld\n", (long)status.st_size, bytes, (long)lseek(fileno(input), 0, SEEK_CUR));
  fputs("rewritten", fopen(arguments[1], "a"));
}

static void deleted_input(void) { printf("%d\n", unlink(arguments[1])); }

static void directory(void) {
  printf("%d %o\n", strcmp(getcwd(NULL, 0), "/usr") == 0, umask(0777));
  if (chdir("/usr"))
    abort();
}

static void note_signal(int signal) { printf("signal %d\n", signal); }
static void exit_from_handler(int signal) { exit(signal); }

static void signals(void) {
  sigset_t all, blocked, pending;
  stack_t alternate;
  sigfillset(&all);
  sigpending(&pending);
  sigaltstack(&(stack_t){malloc(1 << 16), 0, 1 << 16}, &alternate);
  printf("%d %d ", signal(SIGUSR1, note_signal) == SIG_DFL, alternate.ss_size == 1 << 16);
  raise(SIGUSR1);
  sigprocmask(SIG_SETMASK, &all, &blocked);
  printf("%d %d\n", sigismember(&blocked, SIGTERM), sigismember(&pending, SIGTERM));
  raise(SIGTERM);
}

static void handler_exits(void) {
  signal(SIGUSR2, exit_from_handler);
  raise(SIGUSR2);
}

static void timers(void) {
  timer_t timer;
  struct itimerval virtual;
  sigset_t own;
  // This input is safe from its timer however long it is held up. Any later one would die of it, or of its pending signal.
  sigemptyset(&own), sigaddset(&own, SIGALRM), sigprocmask(SIG_BLOCK, &own, NULL);
  timer_create(CLOCK_MONOTONIC, NULL, &timer);
  timer_settime(timer, 0, &(struct itimerspec){{0, 1000000}, {0, 1}}, NULL);
  setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value = {100}}, &virtual);
  printf("%u %ld\n", alarm(100), (long)virtual.it_value.tv_sec);
}

static void say_goodbye(void) { printf("goodbye %d", counter++); }
static void at_exit(void) { atexit(say_goodbye), exit(3); }
static void at_once(void) { printf("never flushed"), _exit(counter++); }

static void channels(void) {
  int ends[2], set = epoll_create1(0), event = eventfd(3, 0);
  char name[] = "/tmp/state-XXXXXX";
  epoll_ctl(set, EPOLL_CTL_ADD, event, &(struct epoll_event){EPOLLIN});
  printf("%d %d %d ", set, socketpair(AF_UNIX, SOCK_STREAM, 0, ends) + ends[1], epoll_wait(set, &(struct epoll_event){0}, 1, 0));
  printf("%d %d\n", fileno(tmpfile()), mkstemp(name));
  unlink(name);
}

static void limits(void) {
  struct rlimit limit, stack;
  getrlimit(RLIMIT_MSGQUEUE, &limit);
  getrlimit(RLIMIT_STACK, &stack);
  printf("%d %lu ", limit.rlim_max == 1234, (unsigned long)stack.rlim_cur);
  stack.rlim_cur *= 2;
  printf("%d %d ", setrlimit(RLIMIT_MSGQUEUE, &(struct rlimit){12, 1234}), setrlimit(RLIMIT_STACK, &stack));
  getrlimit(RLIMIT_MSGQUEUE, &limit);
  printf("%lu %lu\n", (unsigned long)limit.rlim_cur, (unsigned long)limit.rlim_max);
}

// Before Linux 6.5 the socket's options fail, and so does the terminal where there is no /dev/ptmx.
static void unasked_descriptors(void) {
  enum { PASS_PIDFD = 76, PEER_PIDFD = 77 };
  int ends[2], peer = -1;
  long control[8] = {0};
  struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1}, 1, control, sizeof control};
  socketpair(AF_UNIX, SOCK_DGRAM, 0, ends);
  getsockopt(ends[0], SOL_SOCKET, PEER_PIDFD, &peer, &(socklen_t){sizeof peer});
  setsockopt(ends[1], SOL_SOCKET, PASS_PIDFD, &(int){1}, sizeof(int));
  write(ends[0], "x", 1);
  recvmsg(ends[1], &message, 0);
  int sender = message.msg_controllen ? *(int *)CMSG_DATA(CMSG_FIRSTHDR(&message)) : -1;
  // It leaves them open, and some unused.
  int terminal = posix_openpt(O_RDWR | O_NOCTTY);
  unlockpt(terminal);
  int inner = ioctl(terminal, TIOCGPTPEER, O_RDWR | O_NOCTTY), unused = ioctl(terminal, TIOCGPTPEER, O_RDWR | O_NOCTTY);
  printf("%d %d %d %d ", peer, sender, inner, unused);
  printf("%d %d %zd\n", fcntl(peer, F_GETFD), fcntl(sender, F_GETFD), write(inner, "abc", 3));
}

static void pending_signal(void) {
  sigset_t pending;
  int ends[2];
  sigpending(&pending);
  pipe(ends), close(ends[0]);
  write(ends[1], "x", 1);
  exit(sigismember(&pending, SIGPIPE));
}

static long milliseconds_of(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static long milliseconds_used(int who) {
  struct rusage usage;
  getrusage(who, &usage);
  return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000 + (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1000;
}

static void burn(long milliseconds) {
  for (long until = milliseconds_of(CLOCK_PROCESS_CPUTIME_ID) + milliseconds; milliseconds_of(CLOCK_PROCESS_CPUTIME_ID) < until;)
    continue;
}

static void burns(void) {
  if (fork() == 0)
    burn(300), _exit(0);
  burn(300), wait(NULL);
  exit(milliseconds_used(RUSAGE_CHILDREN) < 290 || clock() < CLOCKS_PER_SEC / 4);
}

// Each bit of the status is a clock that shows what the input above has used.
static void cpu_time(void) {
  struct tms ticks;
  clockid_t own;
  times(&ticks);
  pthread_getcpuclockid(pthread_self(), &own);
  long readings[] = {clock() / (CLOCKS_PER_SEC / 1000),
                     milliseconds_of(CLOCK_THREAD_CPUTIME_ID) | milliseconds_of(own),
                     milliseconds_used(RUSAGE_SELF),
                     milliseconds_used(RUSAGE_THREAD),
                     milliseconds_used(RUSAGE_CHILDREN),
                     10 * (ticks.tms_utime + ticks.tms_stime + ticks.tms_cutime + ticks.tms_cstime)};
  int status = 0;
  for (int i = 0; i < 6; i++)
    status |= (readings[i] >= 256) << i;
  exit(status);
}

static void lock_robustly(int sharing) {
  pthread_mutexattr_t attributes;
  pthread_mutex_t *mutex = sharing == MAP_PRIVATE ? malloc(sizeof *mutex) : mmap(NULL, 4096, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  printf("%d\n", pthread_mutex_init(mutex, &attributes) || pthread_mutex_lock(mutex));
}

// An emulated worker cannot undo the rest.
static void wiped(void) { printf("%d\n", early_wiped[0]++); }
static void private_lock(void) { lock_robustly(MAP_PRIVATE); }

// As glibc 2.43 maps a thread's stack. Before Linux 6.13 the advice fails.
static void guards(void) {
  for (int i = 0; i < 2; i++) {
    char *stack = mmap(NULL, 65536, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    printf("%d %d %d ", stack[4096]++, stack[65535]++, early_guarded[4096]++);
    printf("%d ", madvise(stack, 8192, GUARD_INSTALL));
    printf("%zd ", pread(early_file, stack, 1, 0));
  }
}

static void *count(void *unused) { return counter++, unused; }

static void thread(void) {
  pthread_t other;
  pthread_create(&other, NULL, count, NULL);
  pthread_join(other, NULL);
  printf("%d\n", counter);
}

// Counts what an earlier thread has left deep in the stack, and leaves some more.
static void *soil_stack(void *depth) {
  volatile char *deep = (char *)__builtin_frame_address(0) - (size_t)depth;
  size_t soiled = 0;
  for (int i = 0; i < 4096; i++)
    soiled += deep[i] != 0, deep[i] = 1;
  return (void *)soiled;
}

static void thread_stacks(void) {
  pthread_t others[3];
  for (size_t i = 0; i < 3; i++) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setguardsize(&attributes, i == 2 ? 1 << 16 : 4096);
    pthread_create(&others[i], &attributes, soil_stack, (void *)(i == 1 ? 1ul << 20 : 1ul << 16));
  }
  for (int i = 0; i < 3; i++) {
    void *soiled;
    pthread_join(others[i], &soiled);
    printf("%zu ", (size_t)soiled);
  }
}

static void large_stack(void) {
  pthread_t other;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 30 << 20);
  pthread_create(&other, &attributes, soil_stack, (void *)(1ul << 16));
  pthread_join(other, NULL);
}

// The kernel puts the stack where a part of the mapping was.
static void stack_in_hole(void) {
  char *room = mmap(NULL, 64 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  munmap(room + (8 << 20), 48 << 20);
  large_stack();
}

static void forks(void) { printf("%d %d\n", system("exit 4"), counter++); }
static void loads(void) { printf("%d %d\n", !dlopen("libanl.so.1", RTLD_NOW | RTLD_NOLOAD), !dlopen("libanl.so.1", RTLD_NOW)); }

static sem_t under_way;
static void say_cancelled(void *unused) { printf("cancelled %d ", counter++); }

static void *wait_for_ever(void *unused) {
  int ends[2];
  char local[8];
  pipe(ends);
  pthread_cleanup_push(say_cancelled, NULL);
  sem_post(&under_way);
  read(ends[0], local, sizeof local);
  pthread_cleanup_pop(0);
}

static void *churn(void *unused) {
  for (sem_post(&under_way);; sched_yield())
    free(strdup("block")), close(open("/dev/null", O_RDONLY));
}

static pthread_t start(void *(*function)(void *)) {
  pthread_t other;
  pthread_create(&other, NULL, function, NULL);
  sem_wait(&under_way);
  return other;
}

static void *exit_soon(void *unused) { sem_post(&under_way), usleep(100), exit(counter); }

static void threads_left(void) {
  printf("%d\n", dup(0));
  start(churn), start(churn);
}

static void thread_exits(void) { start(exit_soon), pause(); }

static void cancels(void) {
  void *result;
  pthread_t other = start(wait_for_ever);
  usleep(100);
  printf("%d %d\n", pthread_cancel(other), pthread_join(other, &result) + (result == PTHREAD_CANCELED));
}

static pthread_barrier_t all_ready;

static void *read_for_ever(void *end) {
  char byte;
  sem_post(&under_way); // threads that began together would race for this edge's counter
  pthread_barrier_wait(&all_ready);
  read((long)end, &byte, 1);
}

// The threads crowd into their calls, so that the request finds some of them on the way there.
static void cancels_early(void) {
  int ends[2], cancelled = 0;
  pthread_t others[12];
  void *result;
  pipe(ends);
  pthread_barrier_init(&all_ready, NULL, 13);
  for (int round = 0; round < 4; round++) {
    for (int i = 0; i < 12; i++)
      pthread_create(&others[i], NULL, read_for_ever, (void *)(long)ends[0]), sem_wait(&under_way);
    pthread_barrier_wait(&all_ready);
    for (int i = 0; i < 12; i++)
      pthread_cancel(others[i]);
    for (int i = 0; i < 12; i++)
      pthread_join(others[i], &result), cancelled += result == PTHREAD_CANCELED;
  }
  printf("%d\n", cancelled);
}

static void pipes_from(void) {
  char line[16] = "";
  setrlimit(RLIMIT_NOFILE, &(struct rlimit){300, 300});
  FILE *from = popen("ulimit -Hn", "r");
  printf("%s", fgets(line, sizeof line, from));
  printf("%d\n", pclose(from));
}

static void waits(void) {
  int status;
  large[99]++;
  if (fork() == 0)
    _exit(large[99] + counter);
  printf("%d\n", (wait(&status), status));
}

static void converts(void) {
  char in[] = "\xa4", out[8] = "", *from = in, *to = out;
  iconv_t conversion = iconv_open("UTF-8", "ISO-8859-15");
  iconv(conversion, &from, &(size_t){1}, &to, &(size_t){7});
  printf("%s %d %d\n", out, iconv_close(conversion), dlclose(dlopen("libanl.so.1", RTLD_NOW)));
}

static void unmaps(void) {
  printf("%d ", early_page[0]);
  printf("%d\n", munmap(early_page, 4096));
}

// No worker can undo these.
// As a daemon does first.
static void hardens(void) {
  int descriptors = 0;
  for (DIR *folder = opendir("/proc/self/fd"); readdir(folder);)
    descriptors++;
  printf("%d %d %d\n", descriptors, prctl(PR_GET_DUMPABLE), setgid(getgid()) | setuid(getuid()));
  prctl(PR_SET_DUMPABLE, 0);
}

static void unknown(void) { printf("%d\n", nice(1) - getpriority(PRIO_PROCESS, getppid())); }
static void replaces(void) { printf("%d\n", ((char *)mmap(early_page, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0))[0]); }
static void shared_lock(void) { lock_robustly(MAP_SHARED); }
static void registers(void) { printf("%ld %ld\n", syscall(SYS_membarrier, 8, 0, 0), syscall(SYS_membarrier, 16, 0, 0)); }
static void grows_down(void) { ((volatile char *)mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_GROWSDOWN, -1, 0))[0] = 1; }
static void orphans(void) { printf("%d\n", system("sleep 100 &")); }

// The kernel keeps this for the process, out of any rewind's reach, and so a
// rewound run really differs from a fresh one.
static int has_run_before(void) {
  char line[64];
  long bytes = 0;
  FILE *io = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, io))
    sscanf(line, "VmPeak: %ld", &bytes);
  long now = 0;
  rewind(io);
  while (fgets(line, sizeof line, io))
    sscanf(line, "VmSize: %ld", &now);
  munmap(mmap(NULL, 1l << 36, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0), 1l << 36);
  return bytes - now > 1l << 25;
}

static void diverges(void) { exit(has_run_before()); }

static void crashes_when_rewound(void) {
  if (has_run_before())
    abort();
}

static void *overflow(void *unused) { return ((char *volatile *)malloc(8))[has_run_before()]; }

static void races(void) {
  pthread_t other;
  pthread_create(&other, NULL, overflow, NULL);
  pthread_join(other, NULL);
}

static void crashes_when_fresh(void) {
  if (!has_run_before())
    ((volatile char *)malloc(8))[8] = 1;
}

// The process's name is out of reach too, when it is set through /proc. Here only the next input can tell.
static int swap_name(const char *name) {
  char old = 0;
  int fd = open("/proc/self/comm", O_RDWR);
  return read(fd, &old, 1) == 1 && write(fd, name, 1) == 1 && old == '!';
}

static void leaves_name(void) { swap_name("!"); }
static void takes_name(void) { exit(swap_name("-")); }

static void random_path(void) {
  unsigned char dice[4];
  getentropy(dice, sizeof dice);
  for (int i = 0; i < dice[0]; i++)
    ((volatile char *)large)[i] = dice[1] & 1 ? puts("") : 0;
}

#define KIND(name) {#name, name}
static const struct {
  const char *name;
  void (*run)(void);
} kinds[] = {
    KIND(globals), KIND(libc), KIND(locale), KIND(heap), KIND(poison), KIND(mappings), KIND(protection), KIND(descriptors),
    KIND(closing), KIND(input_file), KIND(deleted_input), KIND(directory), KIND(signals), KIND(handler_exits), KIND(timers),
    KIND(at_exit), KIND(at_once), KIND(thread), KIND(forks), KIND(loads), KIND(limits), KIND(unknown), KIND(unmaps),
    KIND(diverges), KIND(crashes_when_rewound), KIND(random_path), KIND(crashes_when_fresh), KIND(leaves_name),
    KIND(takes_name), KIND(channels), KIND(threads_left), KIND(thread_exits), KIND(cancels), KIND(cancels_early), KIND(pipes_from), KIND(waits),
    KIND(converts), KIND(replaces), KIND(orphans), KIND(races), KIND(hardens), KIND(thread_stacks), KIND(grows),
    KIND(guards), KIND(unasked_descriptors), KIND(pending_signal), KIND(burns), KIND(cpu_time), KIND(wiped),
    KIND(private_lock), KIND(shared_lock), KIND(registers), KIND(grows_down), KIND(large_stack), KIND(stack_in_hole),
};

int main(int argc, char **argv) {
  printf("errno %d\n", errno == EDOM);
  char name[32] = "";
  arguments = argv;
  if (argc < 2 || !(input = fopen(argv[1], "r")) || !fgets(name, sizeof name, input))
    return 100;
  for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
    if (strcmp(kinds[i].name, name) == 0) {
      kinds[i].run();
      errno = EDOM;
      return 0;
    }
  }
  return 101;
}
